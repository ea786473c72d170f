//! The calls that are measured: the columns of the table.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;

use anyhow::Result;

/// Makes one system call.
pub type Call = Box<dyn FnMut() -> io::Result<()>>;

pub struct Case {
    pub name: &'static str,
    /// The labels under which iolens must count the calls.
    pub mount: &'static str,
    pub op: &'static str,
    /// Runs once, with nothing attached.
    pub prepare: fn() -> Result<Call>,
}

pub const CASES: &[Case] = &[Case {
    name: "cached 4 KiB read, ext4",
    mount: "/mnt/ext4",
    op: "read",
    prepare: cached_read,
}];

fn cached_read() -> Result<Call> {
    let path = "/mnt/ext4/cached";
    let mut page = vec![1; 4096];
    fs::write(path, &page)?;
    let file = File::open(path)?;
    Ok(Box::new(move || file.read_exact_at(&mut page, 0)))
}
