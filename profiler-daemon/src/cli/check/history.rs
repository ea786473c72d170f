//! The line of `iolens check` on the history's folder. It makes and opens nothing.

use nix::{
    errno::Errno,
    unistd::{AccessFlags, eaccess},
};

use super::report::{Report, Status};
use crate::config::Config;

pub fn add(report: &mut Report, config: &Config) {
    let Some(storage) = config.history_settings().storage else {
        return report.add("history", Status::Off, "jobs are not recorded");
    };
    let folder = storage.folder.display();
    // The daemon makes the folders that are missing. The last `.` fails for what is no folder.
    let existing = storage.folder.ancestors().find(|path| path.exists()).unwrap_or(".".as_ref());
    match eaccess(&existing.join("."), AccessFlags::W_OK) {
        Ok(()) => report.add("history", Status::Ok, folder.to_string()),
        Err(Errno::EROFS) => {
            let spare = storage.spare_folder.unwrap_or_default();
            let detail = format!(
                "{folder} is read-only, so it is kept in {} until the node restarts",
                spare.display()
            );
            report.add("history", Status::Warn, detail)
        }
        Err(error) => {
            let cause = error.desc();
            let detail = format!("cannot write in {folder}: {cause}; choose another --state-dir");
            report.add("history", Status::Warn, detail)
        }
    }
}
