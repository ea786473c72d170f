//! The site server, with synthetic nodes. Making their records takes the product's own crates, so an
//! example of the daemon does the work.

use std::path::Path;

use anyhow::Result;
use tempfile::TempDir;

use crate::cargo;
use crate::host::{self, Run};

pub const PART: &str = "site";
const EXAMPLE: &str = "site-bench";

/// Apart from [`run`], which is root's.
pub fn build() -> Result<()> {
    cargo::build_example(EXAMPLE, &[]).map(drop)
}

pub fn run(iolens: &Path) -> Result<()> {
    // /tmp may be in memory.
    let folder = TempDir::with_prefix_in("iolens-bench-", "/var/tmp")?;
    let example = iolens.with_file_name("examples").join(EXAMPLE);
    host::command(example).arg(iolens).arg(folder.path()).run()
}
