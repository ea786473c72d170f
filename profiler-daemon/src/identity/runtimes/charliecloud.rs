//! Charliecloud. A directory image is the root itself; a SquashFS image is named only on the
//! command line of the `ch-run` that serves it.

use super::runtime::{Container, Runtime, base_name};
use crate::identity::{process::Process, signs::Signs, stores::Stores};

pub const RUNTIME: Runtime =
    Runtime { signs: Some(signs), inspect: Some(inspect), ..Runtime::named("charliecloud") };

const MAX_ANCESTORS: usize = 8;

fn signs(signs: &Signs) -> Option<Container> {
    signs.get("CH_RUNNING")?;
    Some(Container { image: signs.root().unwrap_or_default().into(), ..Container::default() })
}

fn inspect(process: &Process, _: &Stores, _: &Container) -> Option<Container> {
    let image = std::iter::successors(process.parent(), Process::parent)
        .take(MAX_ANCESTORS)
        .find_map(|ancestor| image(&ancestor.command_line()?))?;
    Some(Container { image, ..Container::default() })
}

fn image(command_line: &[u8]) -> Option<String> {
    let words: Vec<_> =
        command_line.split(|&byte| byte == 0).map(crate::identity::text::name).collect();
    let (program, arguments) = words.split_first()?;
    if base_name(program) != "ch-run" {
        return None;
    }
    let own = arguments.split(|word| word == "--").next()?;
    let by_suffix = own
        .iter()
        .find(|word| [".sqfs", ".squashfs", ".sqsh"].iter().any(|suffix| word.ends_with(suffix)));
    let by_place = own.iter().rfind(|word| !word.starts_with('-'));
    by_suffix.or(by_place.filter(|_| own.len() < arguments.len())).cloned()
}
