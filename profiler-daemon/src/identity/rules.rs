//! A site's own patterns on cgroup paths, for schedulers and runtimes that are not built in.

use regex_lite::Regex;

use super::{
    runtimes::{Container, InCgroup},
    schedulers::Job,
};

const FIELDS: [&str; 5] = ["job_id", "step", "uid", "container", "image"];

#[derive(Clone, Debug)]
pub struct Rule {
    /// Labels the scheduler or runtime.
    name: String,
    pattern: Regex,
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.pattern.as_str() == other.pattern.as_str()
    }
}

impl Rule {
    pub fn new(name: String, pattern: &str) -> Result<Self, String> {
        let pattern = Regex::new(pattern)
            .and_then(|_| Regex::new(&format!("^(?:{pattern})$")))
            .map_err(|error| format!("expected a regular expression as the pattern: {error}"))?;
        let groups: Vec<_> = pattern.capture_names().flatten().collect();
        if let Some(group) = groups.iter().find(|group| !FIELDS.contains(group)) {
            return Err(format!("unknown group `{group}`, expected one of {}", FIELDS.join(", ")));
        }
        if !groups.iter().any(|&group| group == "job_id" || group == "container") {
            return Err(
                "expected a group (?<job_id>...) or (?<container>...) in the pattern".into()
            );
        }
        Ok(Self { name, pattern })
    }

    /// What the deepest matching directory names. Those below it roll up to it.
    pub(super) fn apply(&self, names: &[&str]) -> Option<(Option<Job>, Option<InCgroup>)> {
        let path = |depth: usize| format!("/{}", names[..depth].join("/"));
        let depth = (1..=names.len()).rfind(|&depth| self.pattern.is_match(&path(depth)))?;
        let path = path(depth);
        let groups = self.pattern.captures(&path)?;
        let group = |name| groups.name(name).filter(|it| !it.is_empty());
        let text = |name| group(name).map_or(String::new(), |it| it.as_str().into());
        let job = group("job_id").map(|id| Job {
            scheduler: self.name.clone(),
            id: id.as_str().into(),
            step: text("step"),
            uid: text("uid").parse().ok(),
            job_depth: path[..id.end()].matches('/').count(),
            depth,
            is_slot: false,
        });
        let container = group("container").map(|_| InCgroup {
            runtime: self.name.clone(),
            container: Container {
                name: text("container"),
                image: text("image"),
                ..Container::default()
            },
            depth,
            ..InCgroup::default()
        });
        Some((job, container))
    }
}
