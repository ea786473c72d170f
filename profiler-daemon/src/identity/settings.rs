//! What a site tells `identity`.

use super::{rules::Rule, stores::Folders};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// The accounts besides root whose cgroups may name a job.
    pub scheduler_uids: Vec<u32>,
    pub rules: Vec<Rule>,
    pub folders: Folders,
}
