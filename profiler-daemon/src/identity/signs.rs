//! The signs of a runtime in a mount namespace. Nothing else of an environment is kept.

use std::os::unix::ffi::OsStrExt;

use super::text;
use crate::sighting::NamespaceSighting;

const VARIABLES: [&str; 11] = [
    "APPTAINER_CONTAINER",
    "APPTAINER_NAME",
    "CH_RUNNING",
    "ENROOT_PID",
    "HOSTNAME",
    "SHIFTER_IMAGE",
    "SHIFTER_IMAGEREQUEST",
    "SHIFTER_RUNTIME",
    "SINGULARITY_CONTAINER",
    "SINGULARITY_NAME",
    "container",
];

pub struct Signs {
    values: [Option<String>; VARIABLES.len()],
    root: Option<String>,
}

impl Signs {
    pub fn of(seen: &NamespaceSighting) -> Self {
        let mut values = [const { None }; VARIABLES.len()];
        // An entry without its NUL was cut short, and would give a wrong name.
        let entries = seen.environment.split_inclusive(|&byte| byte == 0);
        for entry in entries.filter_map(|entry| entry.strip_suffix(b"\0")) {
            for (variable, slot) in VARIABLES.iter().zip(&mut values) {
                if let Some([b'=', value @ ..]) = entry.strip_prefix(variable.as_bytes()) {
                    slot.get_or_insert_with(|| text::name(value));
                }
            }
        }
        let root = seen.root.as_ref().map(|root| text::name(root.as_os_str().as_bytes()));
        Self { values, root }
    }

    /// None if unset or empty.
    pub fn get(&self, variable: &str) -> Option<&str> {
        let at = VARIABLES.iter().position(|&it| it == variable)?;
        self.values[at].as_deref().filter(|value| !value.is_empty())
    }

    /// The root directory's path within its filesystem, unless it is the whole filesystem.
    pub fn root(&self) -> Option<&str> {
        self.root.as_deref().filter(|&root| root != "/")
    }
}
