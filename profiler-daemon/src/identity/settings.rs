//! What a site tells `identity`.

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// The accounts besides root whose cgroups may name a job.
    pub scheduler_uids: Vec<u32>,
}
