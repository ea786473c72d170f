//! enroot, and pyxis, which names the root directory `pyxis_JOB.STEP` or `pyxis_[JOB_]NAME`.

use super::runtime::{Container, Runtime, base_name};
use crate::identity::{signs::Signs, text::is_number};

pub const RUNTIME: Runtime = Runtime { signs: Some(signs), ..Runtime::named("enroot") };

fn signs(signs: &Signs) -> Option<Container> {
    let folder = base_name(signs.root().unwrap_or_default());
    let name = match folder.strip_prefix("pyxis_") {
        Some(rest) if rest.split_once('.').is_some_and(|(job, _)| is_number(job)) => folder,
        Some(rest) => {
            rest.split_once('_').filter(|(job, _)| is_number(job)).map_or(rest, |it| it.1)
        }
        None => signs.get("ENROOT_PID").and(Some(folder))?,
    };
    Some(Container { name: name.into(), ..Container::default() })
}
