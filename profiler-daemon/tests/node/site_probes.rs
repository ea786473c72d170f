//! `[[probe]]` tables: the calls of a function that the site names, per workload.

use std::ffi::{CString, c_ulong};
use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use crate::harness::{Cases, Child, Mount, call, in_guest, only_hooks};

const COUNT: &str = "probe_latency_seconds_count";
const NAP: Duration = Duration::from_millis(20);

/// Calls itself `depth` times, and sleeps in the innermost call.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn iolens_test_descend(depth: u64) -> u64 {
    if depth == 0 {
        thread::sleep(NAP);
        return 0;
    }
    black_box(black_box(iolens_test_descend as extern "C" fn(u64) -> u64)(depth - 1)) + 1
}

/// Loads a copy of zlib and calls a function of it that calls no other.
fn call_zlib(library: &Path, calls: u64) {
    let path = CString::new(library.to_str().unwrap()).unwrap();
    // SAFETY: both names end in a zero, and the type is the one in zlib.h.
    let function: extern "C" fn() -> c_ulong = unsafe {
        let handle = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        assert!(!handle.is_null(), "cannot load {path:?}");
        std::mem::transmute(libc::dlsym(handle, c"zlibCompileFlags".as_ptr()))
    };
    (0..calls).for_each(|_| _ = function());
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn probes_count_their_calls_exactly_and_a_wrong_symbol_fails_alone() {
    let mount = Mount::tmpfs();
    let (library, program) = (mount.join("libz.so"), env::current_exe().unwrap());
    fs::copy(format!("/usr/lib/{}-linux-gnu/libz.so.1", env::consts::ARCH), &library).unwrap();
    let (libc, pipe) = (mount.join("libc.so"), mount.join("pipe"));
    fs::copy(format!("/usr/lib/{}-linux-gnu/libc.so.6", env::consts::ARCH), &libc).unwrap();
    nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let mut config = only_hooks(&["read_write"]);
    config += &format!(
        "[[probe]]\nname = 'wrong'\nlibrary = {library:?}\nsymbol = 'no_such_symbol'
        [[probe]]\nlibrary = {libc:?}\nsymbol = 'strlen'
        [[probe]]\nlibrary = {pipe:?}\nsymbol = 'piped'
        [[probe]]\nlibrary = {library:?}\nsymbol = 'zlibCompileFlags'
        [[probe]]\nname = 'descend'\nlibrary = {program:?}\nsymbol = 'iolens_test_descend'\n"
    );
    if in_guest() {
        config += "[[probe]]\nname = 'umask'\nfunction = '__x64_sys_umask'\n";
    }
    let mut cases = Cases::start(&config);

    // Calls from outside the watched cgroups count nowhere.
    Child::start(|| call_zlib(&library, 1000)).succeeds();
    for calls in [7, 200] {
        let case = cases.add(format!("{calls} calls of a library"));
        case.cgroup.does(|| {
            call_zlib(&library, calls);
            fs::write(mount.join("file"), "12345").unwrap();
        });
        case.expect(COUNT, &[("probe", "zlibCompileFlags")], calls);
        case.expect(COUNT, &[], calls);
        case.expect_moved(&mount, "write", (1, 5));
    }
    let (case, start) = (cases.add("recursion"), Instant::now());
    case.cgroup.does(|| (0..2).for_each(|_| assert_eq!(iolens_test_descend(black_box(2)), 2)));
    let elapsed = start.elapsed();
    case.expect(COUNT, &[("probe", "descend")], 2 * 3);
    if in_guest() {
        let case = cases.add("a kernel function");
        case.cgroup.does(|| (0..11).for_each(|_| _ = call!(SYS_umask, 0o22)));
        case.expect(COUNT, &[("probe", "umask")], 11);
    }

    let metrics = cases.check();
    assert_eq!(metrics.with("probe", "zlibCompileFlags").count(&format!("iolens_{COUNT}")), 207);
    let seconds = metrics.with("probe", "descend").sum("iolens_probe_latency_seconds_sum");
    let possible = (6 * NAP).as_secs_f64()..(3 * elapsed).as_secs_f64();
    assert!(possible.contains(&seconds), "{seconds} s is not in {possible:?}");
    for (hook, attached) in
        [("probe:wrong", 0), ("probe:strlen", 0), ("probe:piped", 0), ("probe:zlibCompileFlags", 1)]
    {
        assert!(metrics.values("hook").contains(hook), "{hook} is not listed");
        assert_eq!(metrics.with("hook", hook).count("iolens_hook_attached"), attached, "{hook}");
    }
    let log = cases.daemon.process.stderr();
    for cause in ["no_such_symbol", "no such symbol", "only chooses", "not a regular file"] {
        assert!(log.contains(cause), "{log}");
    }
}
