//! Apptainer and Singularity. They make a cgroup only for instances, or to set limits.

use super::runtime::{Container, InCgroup, Runtime};
use crate::identity::{marks::Marks, text::is_number};

pub const RUNTIME: Runtime =
    Runtime { cgroup: Some(cgroup), marks: Some(marks), ..Runtime::named("apptainer") };

fn cgroup(names: &[&str]) -> Option<InCgroup> {
    let (pid, depth) = match *names {
        ["apptainer" | "singularity", pid, ..] => (pid, 2),
        [unit, ..] => {
            let rest = unit.strip_prefix("apptainer-").or(unit.strip_prefix("singularity-"))?;
            (rest.strip_suffix(".scope")?, 1)
        }
        [] => return None,
    };
    is_number(pid).then(|| InCgroup::new(pid, depth))
}

fn marks(marks: &Marks) -> Option<Container> {
    let path = marks.get("APPTAINER_CONTAINER").or(marks.get("SINGULARITY_CONTAINER"))?;
    let name = marks.get("APPTAINER_NAME").or(marks.get("SINGULARITY_NAME")).unwrap_or_default();
    // Where an image cannot be mounted, each rank unpacks it into a folder of its own.
    let is_unpacked = path.ends_with("/root") && path.contains("/rootfs-") && !name.is_empty();
    let image = if is_unpacked { name } else { path };
    Some(Container { name: name.into(), image: image.into(), ..Container::default() })
}
