//! LXC, whose cgroups bear the container's name.

use super::runtime::{InCgroup, Runtime};

pub const RUNTIME: Runtime = Runtime { cgroup: Some(cgroup), ..Runtime::named("lxc") };

fn cgroup(names: &[&str]) -> Option<InCgroup> {
    let mut found = match *names {
        ["lxc" | "lxc.payload", name, ..] => InCgroup::new(name, 2),
        ["lxc.monitor", name, ..] => InCgroup::monitor(name, 2),
        [name, ..] => match name.strip_prefix("lxc.monitor.") {
            Some(name) => InCgroup::monitor(name, 1),
            None => InCgroup::new(name.strip_prefix("lxc.payload.")?, 1),
        },
        [] => return None,
    };
    found.container.name.clone_from(&found.container.id);
    Some(found)
}
