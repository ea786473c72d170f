//! A record keeps each failed call under the error that the program got.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::harness::batch::Batch;
use crate::harness::{Cgroup, DaemonOptions, Mount, Report, Run, only_hooks};

fn fails<T>(times: usize, errno: i32, mut call: impl FnMut() -> io::Result<T>) {
    for _ in 0..times {
        assert_eq!(call().err().and_then(|it| it.raw_os_error()), Some(errno));
    }
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn failed_calls_are_recorded_reported_and_exported_by_their_error() {
    let (cgroup, mount) = (Cgroup::new(), Mount::tmpfs());
    // The job's owner must reach the mount.
    fs::set_permissions(mount.parent().unwrap(), Permissions::from_mode(0o755)).unwrap();
    let path = |name| mount.join(name);
    OpenOptions::new().write(true).create_new(true).mode(0o600).open(path("secret")).unwrap();
    symlink("loop", path("loop")).unwrap();
    let daemon =
        DaemonOptions::watching(&cgroup).config(&only_hooks(&["read_write", "metadata"])).start();

    Batch::new(&cgroup).run(1, 42006, || {
        fs::write(path("own"), "").unwrap();
        let mut read_only = File::open(path("own")).unwrap();
        fails(7, libc::ENOENT, || File::open(path("missing")));
        fails(2, libc::ELOOP, || File::open(path("loop")));
        fails(4, libc::ENOTDIR, || File::open(path("secret/below")));
        fails(5, libc::EEXIST, || fs::create_dir(path("secret")));
        fails(6, libc::EBADF, || read_only.write(b"x"));
        fails(3, libc::EACCES, || File::open(path("secret")));
    });

    let report = Report::from(&mut daemon.client(&["report", "1"]));
    let errors = |op: &str| -> Value { report.phase("*")["ops"][op]["errors_by_number"].clone() };
    assert_eq!(errors("open"), json!({"2": 7, "13": 3, "20": 4, "40": 2}));
    assert_eq!([errors("mkdir"), errors("write")], [json!({"17": 5}), json!({"9": 6})]);
    let text = daemon.client(&["report", "1"]).succeeds();
    let row = |line: &str| line.split_whitespace().skip(1).eq(["open", "ENOENT", "7"]);
    assert!(text.lines().any(row), "{text}");
    let table = daemon.client(&["export", "1", "--table", "errors"]).succeeds();
    assert!(table.contains(",mkdir,17,EEXIST,5,"), "{table}");
}
