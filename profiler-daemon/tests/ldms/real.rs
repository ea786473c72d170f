//! Our server against real LDMS programs. `cargo xtask test` runs these if it is given a build.

use std::{
    fs,
    net::TcpListener,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use iolens::snapshot::Series;

use crate::{
    ls::{ageless, printed, run},
    node::{Node, PATIENCE, SAMPLER, busy, writer},
    site::{Server, Site, program},
};

/// Checks that both programs print the same, which must hold `mark`.
#[track_caller]
fn assert_same(port: u16, auth: &[String], args: &str, mark: &str) {
    let args: Vec<_> = auth.iter().map(String::as_str).chain(args.split_whitespace()).collect();
    let mut command = Command::new(program("ldms_ls"));
    command.args(["-x", "sock", "-h", "127.0.0.1", "-p", &port.to_string()]);
    let real = command.args(&args).env("TZ", "UTC").output().unwrap();
    assert!(real.status.success(), "{args:?}: {real:?}");
    let (real, ours) =
        (ageless(&String::from_utf8_lossy(&real.stdout)), ageless(&printed(port, &args)));
    let difference = real.split(['\n', ',']).zip(ours.split(['\n', ','])).find(|(a, b)| a != b);
    assert!(real == ours && real.contains(mark), "{args:?} differs: {difference:?}");
}

#[test]
#[ignore = "needs IOLENS_LDMS: cargo xtask test"]
fn ldms_ls_prints_our_sets_as_we_do() {
    let node = Node::start(&(0..600).map(busy).collect::<Vec<_>>());
    node.add_probe(600, 3);
    for args in ["", "-v", "-l -v", "-l n1/ebpf.*"] {
        assert_same(node.port, &[], args, SAMPLER);
    }
    assert_same(node.port, &[], "-l -v nosuch", "No metric sets");
}

#[test]
#[ignore = "needs IOLENS_LDMS: cargo xtask test"]
fn ldms_ls_and_we_agree_with_each_auth_method_and_format() {
    let site = Site::new("right-secret");
    for method in ["none", "ovis", "munge"] {
        let node = Node::guarded(&[busy(1)], site.access(method));
        node.keep_ticking();
        for format in ["", "-f tab", "-f json"] {
            for args in ["", "-l", "-l -v", "-vv", "-P", "-S -E io"] {
                assert_same(node.port, &site.flags(method), &format!("{format} {args}"), "n1/");
            }
        }
    }
}

#[test]
#[ignore = "needs IOLENS_LDMS: cargo xtask test"]
fn we_read_a_real_ldmsd_with_each_auth_method() {
    let (site, folder) = (Site::new("right-secret"), tempfile::tempdir().unwrap());
    for method in ["none", "ovis", "munge"] {
        // An aggregator, because not every build of LDMS has samplers.
        let node = Node::guarded(&[busy(1)], site.access(method));
        let configuration = format!(
            "prdcr_add name=n1 host=127.0.0.1 port={} xprt=sock type=active reconnect=1000000
             prdcr_start name=n1
             updtr_add name=all interval=100000
             updtr_prdcr_add name=all regex=.*
             updtr_start name=all\n",
            node.port
        );
        fs::write(folder.path().join("conf"), configuration).unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command = Command::new(program("ldmsd"));
        command.args(["-x", &format!("sock:{port}:127.0.0.1"), "-c", "conf", "-l", "log"]);
        let _ldmsd = Server(command.args(site.flags(method)).current_dir(&folder).spawn().unwrap());
        let deadline = Instant::now() + PATIENCE;
        let long = [site.flags(method), vec!["-l".into()]].concat();
        while String::from_utf8_lossy(&run(port, &long).stdout).matches(": consistent").count() < 2
        {
            assert!(Instant::now() < deadline, "{:?}", run(port, &long));
            thread::sleep(Duration::from_millis(100));
        }
        assert_same(port, &site.flags(method), "-l -v", "/global/cfs");
    }
}

#[test]
#[ignore = "needs IOLENS_LDMS: cargo xtask test"]
fn aggregator_on_a_rail_pulls_sets_that_come_go_and_change_shape() {
    aggregate("rail=3", "");
}

#[test]
#[ignore = "needs IOLENS_LDMS: cargo xtask test"]
fn aggregator_is_pushed_sets_that_come_go_and_change_shape() {
    aggregate("", "push=onchange");
}

fn aggregate(producer_option: &str, updater_option: &str) {
    let node = Node::start(&[writer(1, "/a", 1)]);
    let folder = tempfile::tempdir().unwrap();
    let (path, port) = (folder.path().display(), node.port);
    fs::write(folder.path().join("as_is.json"), r#"{"type": "as_is", "indices": []}"#).unwrap();
    let configuration = format!(
        "prdcr_add name=n1 host=127.0.0.1 port={port} xprt=sock type=active reconnect=1000000 {producer_option}
         prdcr_start name=n1
         updtr_add name=all interval=200000 {updater_option}
         updtr_prdcr_add name=all regex=.*
         updtr_start name=all
         load name=store_csv
         config name=store_csv path={path} buffer=0
         strgp_add name=io plugin=store_csv container=io schema=iolens_io
         strgp_start name=io
         strgp_add name=extra plugin=store_csv container=extra schema=iolens_extra
         strgp_start name=extra
         strgp_add name=probe plugin=store_csv container=probe schema=iolens_probe
         strgp_start name=probe
         strgp_add name=fs plugin=store_csv container=fs schema=EBPF_SAMPLER decomposition={path}/as_is.json
         strgp_start name=fs\n"
    );
    fs::write(folder.path().join("ldmsd.conf"), configuration).unwrap();
    let mut command = Command::new(program("ldmsd"));
    command.args(["-c", &format!("{path}/ldmsd.conf"), "-l", &format!("{path}/log")]);
    let _aggregator = Server(command.stdout(Stdio::null()).spawn().unwrap());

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
    let mut third = second;
    third[0].counters.entry(profiler_records::counts::Op::Access).latency[0] = 6001;
    stored("extra", &["access_ops", ",6001,"], &third);
}
