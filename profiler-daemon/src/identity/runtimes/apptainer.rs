//! Apptainer and Singularity. They make a cgroup only for instances, or to set limits.

use super::runtime::{Container, InCgroup, Runtime};
use crate::identity::{signs::Signs, text::is_number};

pub const RUNTIME: Runtime =
    Runtime { cgroup: Some(cgroup), signs: Some(signs), ..Runtime::named("apptainer") };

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

fn signs(signs: &Signs) -> Option<Container> {
    let path = signs.get("APPTAINER_CONTAINER").or(signs.get("SINGULARITY_CONTAINER"))?;
    let name = signs.get("APPTAINER_NAME").or(signs.get("SINGULARITY_NAME")).unwrap_or_default();
    // Where an image cannot be mounted, each rank unpacks it into a folder of its own.
    let is_unpacked = path.ends_with("/root") && path.contains("/rootfs-") && !name.is_empty();
    let image = if is_unpacked { name } else { path };
    Some(Container { name: name.into(), image: image.into(), ..Container::default() })
}
