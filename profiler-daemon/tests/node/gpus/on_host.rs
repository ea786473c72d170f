use std::{fs, process::Command};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::driver::Driver;
use crate::harness::{
    Background, Cgroup, Daemon, DaemonOptions, IOLENS, Images, Job, Metrics, Mount, Report, Run,
    command, iolens, scratch, threads, wait_for, write,
};

const GIB: u64 = 1 << 30;
const UP: &str = "iolens_gpu_up";
const SHARE: &str = "iolens_workload_gpu_share_ratio";
/// Prints its id, and stays.
const CLIENT: &str = "exec 3<nvidiactl; echo $$; exec sleep 600";

struct Node {
    daemon: Daemon,
    cgroup: Cgroup,
    driver: Driver,
}

/// A process that can be put on a card.
struct Client {
    pid: u32,
    process: Background,
}

impl Client {
    fn start(command: &mut Command) -> Self {
        let mut process = command.in_background();
        let pid = process.wait_for("its id", |it| it.stdout().strip_suffix('\n')?.parse().ok());
        Self { pid, process }
    }

    fn with(&self, list: char, gib: u64) -> String {
        format!("{list}:{}:{}", self.pid, gib * GIB)
    }
}

impl Node {
    fn new(folder: Mount) -> Self {
        Self::with(folder, |options| options)
    }

    fn with(folder: Mount, adjust: fn(DaemonOptions) -> DaemonOptions) -> Self {
        let (driver, cgroup) = (Driver::on(folder), Cgroup::new());
        let daemon = adjust(DaemonOptions::watching(&cgroup)).config(&driver.config()).start();
        Self { daemon, cgroup, driver }
    }

    fn client(&self, job: &Job) -> Client {
        Client::start(&mut job.step.shell(&self.driver.folder, CLIENT))
    }

    /// Returns once the daemon has had the cards for a whole sample. The first one's power tells when.
    fn show(&self, milliwatts: u32, percent: i32, rest: &str) -> Metrics {
        self.driver.show(&[&format!("{percent} {milliwatts} {rest}")]);
        self.settle(milliwatts)
    }

    fn settle(&self, milliwatts: u32) -> Metrics {
        let watts = |it: &Metrics| it.with("gpu", "0").sum("iolens_gpu_power_watts");
        self.daemon.settles_at(f64::from(milliwatts) / 1e3, watts)
    }

    fn mark(&self, job: &Job, phase: &str) {
        let mut shell = job.step.shell("/".as_ref(), &format!("exec {IOLENS} mark {phase}"));
        shell.env("IOLENS_SOCKET", self.daemon.socket()).succeeds();
    }

    fn report(&self, name: &str) -> Report {
        Report::from(&mut self.daemon.client(&["report", name]))
    }

    fn text(&self, name: &str) -> String {
        let text = self.daemon.client(&["report", name]).succeeds();
        Vec::from_iter(text.split_whitespace()).join(" ")
    }

    fn readers(&self) -> Vec<u32> {
        let lists = threads(self.daemon.process.pid(), "children");
        lists.iter().flat_map(|it| it.split_whitespace()).map(|it| it.parse().unwrap()).collect()
    }
}

/// Utilisation in percent, watts of a card, GiB, and the percentage of its time that was shared.
fn figures(part: &Value) -> [Option<u64>; 4] {
    let of = |field| part["gpus"][field].as_f64();
    let shared = of("shared_ns").zip(of("held_ns")).map(|(shared, held)| 100.0 * shared / held);
    let memory = of("peak_memory_bytes").map(|it| it / GIB as f64);
    [of("utilisation").map(|it| 100.0 * it), of("watts_per_gpu"), memory, shared]
        .map(|it| Some(it?.round() as u64))
}

/// The first letter of its state, if it is there.
fn state(pid: u32) -> Option<char> {
    fs::read_to_string(format!("/proc/{pid}/stat")).ok()?.rsplit_once(") ")?.1.chars().next()
}

#[track_caller]
fn ends(pid: u32) {
    wait_for("the reader to end", || match state(pid) {
        None | Some('Z') => Ok(()),
        Some(state) => Err(state.into()),
    });
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn each_phase_of_a_job_has_its_own_cards_figures_in_reports_exports_and_metrics() {
    let node = Node::new(Mount::tmpfs());
    let [job, idle] = [1, 2].map(|id| Job::new(&node.cgroup, id, 0));
    let ([first, second], _bystander) = ([(); 2].map(|()| node.client(&job)), node.client(&idle));
    for (phase, percent, milliwatts, gib) in [("load", 10, 90_000, 1), ("train", 80, 400_000, 30)] {
        let cards = format!(
            "{}\n{} {} {}\n100 700000",
            first.with('c', gib),
            percent + 10,
            milliwatts + 20_000,
            second.with('g', 2)
        );
        node.show(milliwatts, percent, &cards);
        node.mark(&job, phase);
        node.settle(milliwatts);
        node.mark(&job, "between");
    }

    let metrics = node.settle(400_000);
    let card = metrics.with("gpu", "1");
    let names = ["utilization_ratio", "power_watts", "memory_used_bytes", "memory_capacity_bytes"];
    let values = names.map(|name| card.sum(&format!("iolens_gpu_{name}")));
    assert_eq!(values, [0.9, 420.0, (2 * GIB) as f64, (80 * GIB) as f64]);
    assert_eq!(card.with("uuid", "GPU-1").with("model", "Model 1").count("iolens_gpu_info"), 1);
    let own = metrics.with("job_id", "1");
    assert_eq!([own.sum(SHARE), metrics.sum(SHARE), metrics.sum(UP)], [2.0, 2.0, 1.0]);
    assert_eq!(own.count("iolens_workload_gpu_memory_bytes"), 32 * GIB);

    let report = node.report("1");
    assert_eq!(figures(report.phase("load")), [15, 100, 3, 0].map(Some));
    assert_eq!(figures(report.phase("train")), [85, 410, 32, 0].map(Some));
    let train = report.phase("train");
    let ns = ["held_ns", "unread_ns"].map(|it| train["gpus"][it].as_f64().unwrap());
    let cards = (ns[0] + ns[1]) / 1e9 / train["seconds"].as_f64().unwrap();
    assert!((cards - 2.0).abs() < 0.001, "{cards}");
    let text = node.text("1");
    assert!(text.contains("train 2 85%") && !text.contains("shared with"), "{text}");
    assert_eq!(node.report("2").phase("*")["gpus"], Value::Null);

    let export = |words: &str| -> Value {
        let mut export = node.daemon.client(&["export", "1"]);
        serde_json::from_str(&export.args(words.split(' ')).succeeds()).unwrap()
    };
    let rows = export("-f json --table resources");
    let rows = rows.as_array().unwrap().iter().filter(|it| it["phase"] == "train");
    let joules: f64 = rows.filter_map(|it| it["gpu_joules"].as_f64()).sum();
    assert!((joules / (ns[0] / 1e9) - 410.0).abs() < 0.01, "{joules}");
    assert_eq!(export("-f json --table jobs")[0]["gpu_memory_bytes"], 32 * GIB);
    assert!(export("-f perfetto").to_string().contains("busy GPUs"));
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn a_job_a_container_and_a_run_on_one_card_each_say_that_it_is_shared() {
    let node = Node::with(Mount::tmpfs(), DaemonOptions::patient);
    let (images, folder) = (Images::new(), scratch());
    let (job, place) = (Job::new(&node.cgroup, 1, 0), &*node.driver.folder);
    let (first, second) = (node.client(&job), node.client(&job));
    let inside = format!("cd /data; {CLIENT}");
    let boxed = Client::start(&mut node.cgroup.ch_run(&images.folder("boxed"), place, &inside));
    let profile = folder.path().join("run.iolens");
    let mut run = node.daemon.client(&["run", "-o"]);
    let mut run = Client::start(run.arg(&profile).args(["sh", "-ec", CLIENT]).current_dir(place));
    let all = [first.with('c', 1), second.with('c', 2), boxed.with('c', 4), run.with('c', 8)];

    let metrics = node.show(400_000, 60, &all.join(" "));
    command("kill", &[&run.pid.to_string()]).succeeds();
    let owners = [("job_id", "1"), ("container", "boxed"), ("cgroup", "(unknown)")];
    let shares = owners.map(|(label, value)| metrics.with(label, value).sum(SHARE));
    run.process.wait();

    assert_eq!(shares, [0.5, 0.25, 0.25]);
    for (name, gib) in [("1", 3), ("boxed", 4), (profile.to_str().unwrap(), 8)] {
        assert_eq!(figures(node.report(name).phase("*")), [60, 400, gib, 100].map(Some), "{name}");
        assert!(node.text(name).contains("shared with other work"), "{name}");
    }
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn servers_and_ended_processes_share_no_card_and_mig_tells_no_utilisation() {
    let node = Node::new(Mount::tmpfs());
    let jobs = [1, 2].map(|id| Job::new(&node.cgroup, id, 0));
    let [served, sliced] = jobs.each_ref().map(|job| node.client(job));
    let [mps, display] = ["nvidia-cuda-mps-server", "Xorg"].map(|name| {
        let script =
            format!("printf {name} >/proc/$$/comm; exec 3<nvidiactl; echo $$; kill -STOP $$");
        Client::start(&mut node.cgroup.shell(&node.driver.folder, &script))
    });
    let mut first = vec![mps.with('c', 1), served.with('m', 2), display.with('g', 1)];
    // Elsewhere it cannot be told from a process of another pid namespace.
    first.extend(::iolens::gpus::is_in_host_namespace().then(|| format!("c:{}:1", u32::MAX)));

    node.show(300_000, 50, &format!("{}\n-1 200000 {}", first.join(" "), sliced.with('i', 5)));

    assert_eq!(figures(node.report("1").phase("*")), [50, 300, 2, 0].map(Some));
    assert_eq!(figures(node.report("2").phase("*")), [None, Some(200), Some(5), Some(0)]);
    assert!(node.text("2").contains("Utilisation was not told"));
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn a_driver_that_hangs_in_the_kernel_delays_no_sample_no_record_and_no_stop() {
    let (mut node, mount) = (Node::new(Mount::ext4()), Mount::tmpfs());
    let job = Job::new(&node.cgroup, 1, 0);
    let client = node.client(&job);
    node.show(250_000, 70, &client.with('c', 1));
    let [reader] = node.readers()[..] else { panic!("{:?}", node.readers()) };

    let hang = node.driver.hang();
    node.daemon.settles_at(0, |it| it.count(UP) + it.count("iolens_gpu_info"));
    job.step.run(&mount, &write(5000, "."));
    node.daemon.settles_at(5000, |it| it.on(&mount).writes().count("iolens_bytes_total"));

    let report = node.report("1");
    assert_eq!(figures(report.phase("*")), [70, 250, 1, 0].map(Some));
    assert!(report.phase("*")["gpus"]["unread_ns"].as_u64() > Some(0));
    assert!(node.text("1").contains("The driver did not answer"));
    // The next daemon takes the same port, socket and history.
    let (status, _) = node.daemon.restart_as(Signal::SIGTERM, || {}, &mut iolens(&[]));
    assert_eq!((status.code(), state(reader)), (Some(0), Some('D')));

    drop(hang);
    ends(reader);
    node.settle(250_000);
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn a_crash_or_a_lost_card_costs_only_readings_and_a_reload_lets_the_driver_go() {
    let mut node = Node::new(Mount::tmpfs());
    node.settle(60_000);
    node.driver.show(&["crash"]);
    node.daemon.process.wait_for("a warning", |it| it.stderr().find("calls the driver has ended"));
    assert_eq!(node.show(70_000, 0, "\nlost").count(UP), 0);
    assert_eq!(node.show(80_000, 0, "").count(UP), 1);

    let readers = node.readers();
    node.daemon.reload("[gpus]\nenabled = false");
    assert_eq!(readers.len(), 1);
    ends(readers[0]);
    node.daemon.settles_at(0, |it| it.count(UP));
    assert!(!node.daemon.get("/metrics").contains("gpu"));
}

/// A command line for `iolens` on a node that has the library, and the kernel's module if `is_loaded`.
fn on_node_with(driver: &Driver, is_loaded: bool) -> Command {
    let module = if is_loaded { "mkdir /proc/driver/nvidia;" } else { "" };
    let script = format!(r#"mount -t tmpfs tmpfs /proc/driver; {module} exec "$0" "$@""#);
    let mut unshare = command("unshare", &["--mount", "sh", "-ec", &script, IOLENS]);
    unshare.env("LD_LIBRARY_PATH", &*driver.folder);
    unshare
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn the_systems_library_is_used_only_where_the_driver_is_loaded() {
    let (driver, cgroup) = (Driver::on(Mount::tmpfs()), Cgroup::new());
    let start = |is_loaded| {
        DaemonOptions::watching(&cgroup).start_as(&mut on_node_with(&driver, is_loaded))
    };

    let without = start(false);
    without.settles_at(0, |it| it.count(UP));
    assert!(!without.get("/metrics").contains("gpu") && !driver.was_called());
    let pid = without.process.pid();
    assert!(!threads(pid, "comm").concat().contains("gpus"));
    assert_eq!(threads(pid, "children").concat(), "");

    start(true).settles_at(1, |it| it.count("iolens_gpu_info"));
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn check_lists_the_cards_or_says_what_to_do() {
    let (driver, cgroup) = (Driver::on(Mount::tmpfs()), Cgroup::new());
    let lines = || {
        let options = DaemonOptions::watching(&cgroup).config(&driver.config());
        // Without privileges it fails, and spends no time on the probes.
        let mut check = command("setpriv", &["--bounding-set=-all", IOLENS, "check", "--json"]);
        let (output, _) = check.args(options.flags()).fails();
        let all: Value = serde_json::from_str(&output).unwrap();
        let own = all["checks"].as_array().unwrap().iter().filter(|it| it["name"] == "gpus");
        Vec::from_iter(own.map(|it| json!([it["status"], it["detail"]]).to_string())).concat()
    };
    driver.show(&["0 1", "-1 1"]);
    let cards = r#"["ok","0: Model 0"]["warn","1: Model 1 does not tell its utilisation"]"#;
    assert!(lines().starts_with(cards));
    fs::remove_file(driver.library()).unwrap();
    assert!(lines().contains("install it, or set `library` under [gpus]"));
}
