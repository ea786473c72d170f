//! podman and podman-hpc, with a cgroup of their own or in their caller's.

use serde::Deserialize;

use super::runtime::{Container, InCgroup, Runtime, id_after, is_hex};
use crate::identity::{mountinfo, process::Process, signs::Signs, stores::Stores};

pub const RUNTIME: Runtime = Runtime {
    name: "podman",
    cgroup: Some(cgroup),
    signs: Some(signs),
    record: Some(record),
    inspect: Some(inspect),
};

/// The first words of the names that podman makes up, such as `eager_turing`.
const ADJECTIVES: &str = "admiring adoring affectionate agitated amazing angry awesome beautiful \
    blissful bold boring brave busy charming clever compassionate competent condescending confident \
    cool cranky crazy dazzling determined distracted dreamy eager ecstatic elastic elated elegant \
    eloquent epic exciting fervent festive flamboyant focused friendly frosty funny gallant gifted \
    goofy gracious great happy hardcore heuristic hopeful hungry infallible inspiring intelligent \
    interesting jolly jovial keen kind laughing loving lucid magical modest musing mystifying \
    naughty nervous nice nifty nostalgic objective optimistic peaceful pedantic pensive practical \
    priceless quirky quizzical recursing relaxed reverent romantic sad serene sharp silly sleepy \
    stoic strange stupefied suspicious sweet tender thirsty trusting unruffled upbeat vibrant \
    vigilant vigorous wizardly wonderful xenodochial youthful zealous zen";

fn cgroup(names: &[&str]) -> Option<InCgroup> {
    if let ["libpod_parent", "conmon", ..] = names {
        return Some(InCgroup::monitor("", 2));
    }
    let name = names.first()?;
    let monitor = id_after("libpod-conmon", name).map(|id| InCgroup::monitor(id, 1));
    let id = id_after("libpod", name).or(id_after("libpod-payload", name));
    monitor.or(id.map(|id| InCgroup::new(id, 1)))
}

fn signs(signs: &Signs) -> Option<Container> {
    signs.get("container").filter(|&engine| engine == "podman")?;
    // The default host name is the short id, and it is known even if the process is gone.
    let id = signs.get("HOSTNAME").filter(|name| is_hex(name, 12)).unwrap_or_default();
    Some(Container { id: id.into(), ..Container::default() })
}

fn inspect(process: &Process, stores: &Stores, known: &Container) -> Option<Container> {
    let id = process.mountinfo().and_then(|text| id_in_mounts(&text));
    let id = id.or(Some(known.id.clone()).filter(|id| !id.is_empty()))?;
    let mut container = record(stores, &id).unwrap_or(Container { id, ..Container::default() });
    // Each rank of a step starts a container of its own. Unless named, they go by their image.
    if is_made_up(&container.name) && !container.image.is_empty() {
        container.name.clear();
    }
    Some(container)
}

fn is_made_up(name: &str) -> bool {
    name.split_once('_').is_some_and(|(first, rest)| {
        !rest.contains(['_', '-', '.']) && ADJECTIVES.split(' ').any(|word| word == first)
    })
}

fn id_in_mounts(text: &[u8]) -> Option<String> {
    let mounts = mountinfo::parse(text);
    let mount = mounts.iter().rfind(|mount| mount.point.ends_with("run/.containerenv"))?;
    let id = mount.root.to_str()?.strip_suffix("/userdata/.containerenv")?.rsplit('/').next()?;
    is_hex(id, 64).then(|| id.into())
}

#[derive(Deserialize)]
struct Record {
    id: String,
    #[serde(default)]
    names: Vec<String>,
    /// JSON within a string.
    #[serde(default)]
    metadata: String,
}

#[derive(Default, Deserialize)]
struct Metadata {
    #[serde(rename = "image-name")]
    image: String,
}

/// `id` may be the short one.
fn record(stores: &Stores, id: &str) -> Option<Container> {
    let parse = |json: &[u8]| {
        let records: Vec<Record> = serde_json::from_slice(json).ok()?;
        let record = records.into_iter().find(|it| it.id.starts_with(id) && is_hex(&it.id, 64))?;
        let Metadata { image } = serde_json::from_str(&record.metadata).unwrap_or_default();
        let name = record.names.into_iter().next().unwrap_or_default();
        Some(Container { id: record.id, name, image, ..Container::default() })
    };
    // Those started with `--rm` come first, since their records are the first to go.
    ["volatile-containers", "containers"].iter().find_map(|list| {
        ["overlay", "vfs"].iter().find_map(|driver| {
            stores.find(&stores.folders.podman, &format!("{driver}-containers/{list}.json"), parse)
        })
    })
}
