//! Shifter. Its variables are set outside containers too, but there the root is the host's.

use super::runtime::{Container, Runtime};
use crate::identity::marks::Marks;

pub const RUNTIME: Runtime = Runtime { marks: Some(marks), ..Runtime::named("shifter") };

fn marks(marks: &Marks) -> Option<Container> {
    let by_id = marks.get("SHIFTER_RUNTIME").and(marks.get("SHIFTER_IMAGE"));
    let image = marks.get("SHIFTER_IMAGEREQUEST").or(by_id)?;
    Some(Container { image: image.into(), ..Container::default() })
}
