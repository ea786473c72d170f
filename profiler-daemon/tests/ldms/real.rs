//! Our server against real LDMS programs. Each test says so when it is skipped for want of them.

use std::{
    fs,
    io::{self, Write},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use iolens::snapshot::Series;

use crate::{
    ls::printed,
    node::{Node, PATIENCE, busy, writer},
};

#[expect(clippy::explicit_write, reason = "the test harness would hide `eprintln!`")]
fn installed(program: &str) -> bool {
    let found = Command::new(program).arg("-V").output().is_ok();
    if !found {
        writeln!(io::stderr(), "skipped: {program} is not on PATH").unwrap();
    }
    found
}

#[test]
fn ldms_ls_prints_our_sets_as_we_do() {
    if !installed("ldms_ls") {
        return;
    }
    let node = Node::start(&(0..600).map(busy).collect::<Vec<_>>());
    node.add_probe(600, 3);
    for args in [&[][..], &["-v"], &["-l", "-v"], &["-l", "n1/ebpf.*"], &["-l", "-v", "nosuch"]] {
        let mut command = Command::new("ldms_ls");
        command.args(["-x", "sock", "-h", "127.0.0.1", "-p", &node.port.to_string()]);
        let real = command.args(args).env("TZ", "UTC").output().unwrap();
        assert!(real.status.success(), "{real:?}");
        assert!(
            String::from_utf8_lossy(&real.stdout) == printed(node.port, args),
            "{args:?} differs"
        );
    }
}

struct Aggregator(Child);

impl Drop for Aggregator {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn aggregator_stores_sets_that_come_go_and_change_shape() {
    if !installed("ldmsd") {
        return;
    }
    let node = Node::start(&[writer(1, "/a", 1)]);
    let folder = tempfile::tempdir().unwrap();
    let (path, port) = (folder.path().display(), node.port);
    fs::write(folder.path().join("as_is.json"), r#"{"type": "as_is", "indices": []}"#).unwrap();
    let configuration = format!(
        "prdcr_add name=n1 host=127.0.0.1 port={port} xprt=sock type=active reconnect=1000000
         prdcr_start name=n1
         updtr_add name=all interval=200000
         updtr_prdcr_add name=all regex=.*
         updtr_start name=all
         load name=store_csv
         config name=store_csv path={path} buffer=0
         strgp_add name=io plugin=store_csv container=io schema=iolens_io
         strgp_start name=io
         strgp_add name=probe plugin=store_csv container=probe schema=iolens_probe
         strgp_start name=probe
         strgp_add name=fs plugin=store_csv container=fs schema=EBPF_SAMPLER decomposition={path}/as_is.json
         strgp_start name=fs\n"
    );
    fs::write(folder.path().join("ldmsd.conf"), configuration).unwrap();
    let mut command = Command::new("ldmsd");
    command.args(["-c", &format!("{path}/ldmsd.conf"), "-l", &format!("{path}/log")]);
    let _aggregator = Aggregator(command.stdout(Stdio::null()).spawn().unwrap());

    let stored = |container: &str, parts: &[&str], series: &[Series]| {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let files = fs::read_dir(folder.path().join(container)).into_iter().flatten();
            let mut texts = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
            if texts.any(|text| parts.iter().all(|part| text.contains(part))) {
                return;
            }
            assert!(
                Instant::now() < deadline,
                "{parts:?}: {:?}",
                fs::read_to_string(format!("{path}/log"))
            );
            node.publish(series);
            thread::sleep(Duration::from_millis(200));
        }
    };
    let (first, second) = ([writer(1, "/a", 7001)], [writer(2, "/b", 9001)]);
    let bytes = |writes: u64| format!(",{},", writes * 4096);
    stored("io", &[&bytes(7001), "/job_42/1"], &first);
    node.add_probe(3, 8001);
    stored("probe", &["H5Dwrite", ",8001,"], &first);
    stored("fs", &["fs_a_gpfs_bkt12", ",7001,"], &first);
    stored("io", &[&bytes(7001), &bytes(9001), "/job_42/2"], &second);
    stored("fs", &["fs_b_gpfs_bkt12", ",9001,"], &second);
}
