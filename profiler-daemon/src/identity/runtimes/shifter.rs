//! Shifter. Its variables are set outside containers too, but there the root is the host's.

use super::runtime::{Container, Runtime};
use crate::identity::signs::Signs;

pub const RUNTIME: Runtime = Runtime { signs: Some(signs), ..Runtime::named("shifter") };

fn signs(signs: &Signs) -> Option<Container> {
    let by_id = signs.get("SHIFTER_RUNTIME").and(signs.get("SHIFTER_IMAGE"));
    let image = signs.get("SHIFTER_IMAGEREQUEST").or(by_id)?;
    Some(Container { image: image.into(), ..Container::default() })
}
