//! What lookups need of the node.

use std::{path::PathBuf, sync::Arc};

use super::{hierarchies::Hierarchies, lookups::Lookups, settings::Settings};

pub struct Node {
    pub root: PathBuf,
    pub settings: Arc<Settings>,
    pub hierarchies: Hierarchies,
    pub lookups: Lookups,
}
