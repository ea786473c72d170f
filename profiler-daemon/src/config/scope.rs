//! The tables `[include]` and `[exclude]`.

use serde::Deserialize;

use super::values;
use crate::identity::MountFilter;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, [include]")]
pub struct Include {
    #[serde(deserialize_with = "values::mounts_key")]
    mounts: Vec<String>,
    #[serde(deserialize_with = "values::fstypes_key")]
    fstypes: Vec<String>,
    #[serde(deserialize_with = "values::fstypes_key")]
    pub special: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, [exclude]")]
pub struct Exclude {
    #[serde(deserialize_with = "values::mounts_key")]
    pub mounts: Vec<String>,
    #[serde(deserialize_with = "values::fstypes_key")]
    pub fstypes: Vec<String>,
    #[serde(deserialize_with = "values::cgroups_key")]
    pub cgroups: Vec<String>,
}

pub fn mount_filter(include: &Include, exclude: &Exclude) -> MountFilter {
    let Include { mounts, fstypes, special } = include.clone();
    MountFilter {
        mounts,
        fstypes,
        special,
        excluded_mounts: exclude.mounts.clone(),
        excluded_fstypes: exclude.fstypes.clone(),
    }
}
