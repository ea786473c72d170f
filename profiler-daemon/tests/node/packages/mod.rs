//! What `cargo xtask package` makes. `cargo xtask test` runs that first.

mod on_host;
mod on_systemd;

use std::fs;
use std::path::Path;

use crate::harness::IOLENS;

/// The path of the package whose name ends so.
fn package(ending: &str) -> String {
    let folder = Path::new(IOLENS).ancestors().nth(2).unwrap().join("packages");
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    files.map(|file| file.display().to_string()).find(|file| file.ends_with(ending)).unwrap()
}
