//! Judges blame on staged slow spells. Each record's tags say what part it played.

use std::{collections::BTreeMap, fmt::Write};

use super::{
    inquiry::Inquiry,
    ledger::Gathered,
    outcome::{Blame, Scope},
    setbacks::setbacks,
    spans::{SECOND, Time},
};
use crate::record::{Micros, Record};

pub const SCENES: [&str; 8] =
    ["bandwidth", "metadata", "sync", "service", "two", "server", "client", "calm"];

pub struct Part<'a> {
    pub run: u32,
    pub scene: &'a str,
    /// `victim`, `witness`, `bystander` or `culprit`.
    pub part: &'a str,
    pub time: Time,
    /// Whether the victim's own stopwatch showed what the scene was meant to do, and what it showed.
    pub is_staged: bool,
    pub slowdown: f64,
}

/// Only what blame reads of it.
pub fn keep(record: Record, Part { run, scene, part, time, is_staged, slowdown }: &Part) -> Record {
    let Record { mut header, mounts, load, .. } = record;
    let tags = [
        ("run", run.to_string()),
        ("scene", scene.to_string()),
        ("part", part.to_string()),
        ("start_us", time.start.to_string()),
        ("end_us", time.end.to_string()),
        ("staged", is_staged.to_string()),
        ("slowdown", format!("{slowdown:.1}")),
    ];
    header.tags = tags.into_iter().map(|(key, value)| (key.into(), value)).collect();
    Record { mounts, load, ..Record::new(header) }
}

struct Run<'a>(Vec<&'a Record>);

impl Run<'_> {
    fn tag(&self, key: &str) -> &str {
        &self.0[0].header.tags[key]
    }

    fn names(&self, part: &str) -> Vec<&str> {
        self.0
            .iter()
            .filter(|it| it.header.tags["part"] == part)
            .map(|it| &*it.header.name)
            .collect()
    }

    fn blame(&self, ledger: &Gathered) -> Blame {
        let [start_us, end_us] =
            ["start_us", "end_us"].map(|it| self.tag(it).parse::<Micros>().expect("a time"));
        let victim = self.0[0];
        let busiest =
            victim.load.iter().max_by_key(|it| it.beats.len()).expect("the victim has load");
        let mount = Some(victim.mounts[busiest.mount as usize].filesystem.clone());
        // An operator does not know to the second when it was.
        let inquiry = Inquiry {
            mount,
            since_us: Some(start_us - 4 * SECOND),
            until_us: Some(end_us + 2 * SECOND),
        };
        inquiry.answer(ledger, end_us).expect("the filesystem is known")
    }

    /// In the order of the table's columns.
    fn marks(&self, blame: &Blame, ledger: &Gathered) -> [bool; 5] {
        let (culprits, scene) = (self.names("culprit"), self.tag("scene"));
        let suspects = Vec::from_iter(blame.suspects.iter().map(|it| &*it.who.name));
        let is_first_right = match suspects.first() {
            Some(first) => culprits.contains(first),
            None => culprits.is_empty() && blame.slow == (scene != "calm"),
        };
        let has_folders = blame.suspects.iter().all(|it| {
            let digits = String::from_iter(it.who.name.chars().filter(char::is_ascii_digit));
            it.folder
                .as_ref()
                .is_some_and(|folder| folder.contains(&format!("/run{}/{digits}", self.tag("run"))))
        });
        let victim = &self.0[0].header.name;
        let is_told = blame.victims.iter().any(|it| it.who.name == *victim)
            && setbacks(self.0[0], ledger, || true).is_ok_and(|it| !it.is_empty());
        let scope = match scene {
            "client" => Scope::SomeNodes,
            _ if self.names("witness").is_empty() => Scope::OneNode,
            _ => Scope::AllNodes,
        };
        let worst = blame.spells.iter().max_by(|a, b| a.lost_seconds.total_cmp(&b.lost_seconds));
        [
            is_first_right,
            culprits.iter().all(|it| suspects.contains(it)) && has_folders,
            is_told == (scene != "calm"),
            worst.map_or(scene == "calm", |it| it.scope == scope),
            suspects.iter().any(|it| !culprits.contains(it)),
        ]
    }
}

/// A table in Markdown, and what falls short. Each run is judged among all the others.
pub fn judge(records: &[Record]) -> (String, Vec<String>) {
    let (mut ledger, mut runs) = (Gathered::default(), BTreeMap::<u32, Run>::new());
    for record in records {
        ledger.add(record);
        runs.entry(record.header.tags["run"].parse().expect("a number"))
            .or_insert(Run(Vec::new()))
            .0
            .push(record);
    }
    let mut table = "| Scene | Runs | First suspect right | All culprits, with folders | Victim told | Nodes right | Innocent blamed | Not staged |\n\
        |---|---:|---:|---:|---:|---:|---:|---:|\n".to_owned();
    let mut faults = Vec::new();
    for scene in SCENES {
        let (mut sums, mut staged, mut others) = ([0; 5], 0, 0);
        for (number, run) in runs.iter_mut().filter(|it| it.1.tag("scene") == scene) {
            run.0.sort_by_key(|it| it.header.tags["part"] != "victim");
            let blame = run.blame(&ledger);
            let (marks, is_staged) = (run.marks(&blame, &ledger), run.tag("staged") == "true");
            *if is_staged { &mut staged } else { &mut others } += 1;
            // No innocent may be blamed in a run that went wrong either.
            (0..5)
                .filter(|&at| is_staged || at == 4)
                .for_each(|at| sums[at] += u32::from(marks[at]));
            if marks[4] || is_staged && marks[..4].contains(&false) {
                eprintln!(
                    "run {number}, {scene}, {} times slower, {marks:?}: {}",
                    run.tag("slowdown"),
                    blame.verdict
                );
            }
        }
        if staged + others > 0 {
            let [first, all, told, scope, innocent] = sums;
            writeln!(table, "| {scene} | {staged} | {first} | {all} | {told} | {scope} | {innocent} | {others} |").expect("a string");
            faults.extend(
                (10 * first < 9 * staged || staged == 0)
                    .then(|| format!("{scene}: right in {first} of {staged}")),
            );
            faults.extend(
                (innocent > 0).then(|| format!("{scene}: an innocent was blamed in {innocent}")),
            );
        }
    }
    (table, faults)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use crate::{profile::Profile, record::Filter};

    #[test]
    fn on_the_recorded_trials_blame_is_as_right_as_the_manual_says() {
        let judged = ["disk", "nfs"].map(|stage| {
            let path = Path::new(env!("CARGO_MANIFEST_DIR"))
                .join(format!("../corpus/spells/{stage}.iolens"));
            let mut profile = Profile::open_all(&[path], &Filter::every_kind()).unwrap();
            let (table, faults) =
                super::judge(&profile.stored().collect::<Result<Vec<_>, _>>().unwrap());
            println!("{stage}:\n{table}");
            (table, faults)
        });
        for (table, faults) in judged {
            assert!(
                faults.is_empty() && include_str!("../../../docs/blame.md").contains(&table),
                "{faults:?}"
            );
        }
    }
}
