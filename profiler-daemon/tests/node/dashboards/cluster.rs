//! Two nodes' worth of jobs and containers on two shared mounts, and a record of what they did.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use nix::mount::{MsFlags, mount};

use crate::harness::{Cgroup, Child, Daemon, Mount, call};

pub const SHORT_JOB: &str = "8";
/// Each node's name, and the `detail` with which it is scraped.
const NODES: [(&str, &str); 2] = [("nid1", "full"), ("nid2", "counters")];
/// It would end a string, a selector or a group, or match other names.
const ODD_NAME: &str = r#"a"} or vector(1) #'\d|[[x]].*"#;

/// In each round it creates a file, writes `calls` blocks of `size` bytes and reads them back.
struct Work {
    node: usize,
    job: &'static str,
    container: &'static str,
    fstype: &'static str,
    calls: u64,
    size: usize,
}

const WORK: [Work; 8] = [
    Work { node: 0, job: "7", container: ODD_NAME, fstype: "tmpfs", calls: 10, size: 4096 },
    Work { node: 1, job: "7", container: ODD_NAME, fstype: "tmpfs", calls: 30, size: 8000 },
    Work { node: 0, job: "7", container: "", fstype: "ext4", calls: 5, size: 1000 },
    Work { node: 0, job: "77", container: "`$mount", fstype: "ext4", calls: 2, size: 70_000 },
    Work { node: 0, job: "", container: "sim.*", fstype: "ext4", calls: 7, size: 30 },
    Work { node: 1, job: "", container: "simulation", fstype: "ext4", calls: 3, size: 200 },
    Work { node: 1, job: "", container: "", fstype: "tmpfs", calls: 11, size: 13 },
    // With one call of each kind, every counter has its final value when it is first scraped.
    Work { node: 1, job: SHORT_JOB, container: "brief", fstype: "ext4", calls: 1, size: 700_000 },
];
const SHORT: usize = WORK.len() - 1;

/// The calls of one kind that one workload made in one round.
pub struct Fact {
    /// Without the empty ones, as in Prometheus.
    pub labels: BTreeMap<&'static str, String>,
    pub calls: u64,
    pub bytes: u64,
    /// Whether its counters rose between two scrapes.
    pub lasting: bool,
    /// Whether its node is scraped with the histograms of workloads.
    pub in_full: bool,
}

impl Fact {
    pub fn label(&self, name: &str) -> &str {
        self.labels.get(name).map_or("", String::as_str)
    }
}

pub struct Cluster {
    pub facts: Vec<Fact>,
    daemons: [Daemon; 2],
    /// Parents come first: those of the nodes, then all below them.
    cgroups: Vec<Cgroup>,
    /// For each of [`WORK`], its place in `cgroups`.
    homes: Vec<usize>,
    odd_mount: PathBuf,
    ext4: Mount,
    _holder: Mount,
}

impl Cluster {
    pub fn start() -> Self {
        let holder = Mount::tmpfs();
        let odd_mount = holder.join(format!("{ODD_NAME}\n2"));
        fs::create_dir(&odd_mount).unwrap();
        mount(Some("tmpfs"), &odd_mount, Some("tmpfs"), MsFlags::empty(), None::<&str>).unwrap();

        let mut cgroups = vec![Cgroup::new(), Cgroup::new()];
        let daemons = [0, 1].map(|node| Daemon::watching(&cgroups[node]));
        let homes = WORK.iter().map(|work| work.make_cgroup(&mut cgroups)).collect();
        let ext4 = Mount::ext4();
        Self { facts: Vec::new(), daemons, cgroups, homes, odd_mount, ext4, _holder: holder }
    }

    /// Each node's name, address and `detail`.
    pub fn targets(&self) -> impl Iterator<Item = (&str, SocketAddr, &str)> {
        NODES.iter().zip(&self.daemons).map(|(node, daemon)| (node.0, daemon.http, node.1))
    }

    pub fn run_lasting_work(&mut self) {
        (0..SHORT).for_each(|index| self.run(index));
    }

    pub fn run_short_job(&mut self) {
        self.run(SHORT);
    }

    /// The first workload waits in `fcntl` for a lock, until the result is dropped.
    pub fn get_stuck(&mut self) -> impl Sized + use<> {
        let path = self.mount(&WORK[0]).join("locked");
        let open = || File::options().append(true).create(true).open(&path).unwrap();
        let lock = |file: &File| {
            // SAFETY: zeros are valid in each field, and mean the whole file.
            let all = libc::flock { l_type: libc::F_WRLCK as _, ..unsafe { std::mem::zeroed() } };
            call!(SYS_fcntl, file.as_raw_fd(), libc::F_OFD_SETLKW, &raw const all);
        };
        let held = open();
        lock(&held);
        let waiter = Child::start(|| {
            let file = open();
            self.cgroups[self.homes[0]].join();
            lock(&file);
        });
        self.record(0, "lock", 0, 0);
        (waiter, held)
    }

    fn mount(&self, work: &Work) -> &Path {
        if work.fstype == "ext4" { &self.ext4 } else { &self.odd_mount }
    }

    fn run(&mut self, index: usize) {
        let work = &WORK[index];
        let path = self.mount(work).join(self.facts.len().to_string());
        let mut block = vec![1; work.size];
        self.cgroups[self.homes[index]].does(|| {
            let file = File::create_new(&path).unwrap();
            (0..work.calls).for_each(|_| file.write_all_at(&block, 0).unwrap());
            (0..work.calls).for_each(|_| file.read_exact_at(&mut block, 0).unwrap());
        });
        let bytes = work.calls * work.size as u64;
        self.record(index, "create", 1, 0);
        self.record(index, "write", work.calls, bytes);
        self.record(index, "read", work.calls, bytes);
        self.record(index, "close", 1, 0);
    }

    fn record(&mut self, index: usize, op: &str, calls: u64, bytes: u64) {
        let work = &WORK[index];
        let (instance, detail) = NODES[work.node];
        let le = (3..).map(|n| 4_usize.pow(n)).find(|&le| le >= work.size).unwrap().to_string();
        let labels = [
            ("instance", instance),
            ("job_id", work.job),
            ("step", if work.job.is_empty() { "" } else { "0" }),
            ("container", work.container),
            ("runtime", if work.container.is_empty() { "" } else { "lxc" }),
            ("mount", self.mount(work).to_str().unwrap()),
            ("fstype", work.fstype),
            ("op", op),
            ("source", if work.fstype == "ext4" { "cache" } else { "unknown" }),
            ("le", &le),
        ];
        let labels = labels.into_iter().filter(|it| !it.1.is_empty());
        let labels = labels.map(|(name, value)| (name, value.into())).collect();
        let (lasting, in_full) = (index != SHORT, detail == "full");
        self.facts.push(Fact { labels, calls, bytes, lasting, in_full });
    }
}

impl Work {
    /// Makes the cgroups that Slurm and LXC would, and gives the innermost one's place.
    fn make_cgroup(&self, cgroups: &mut Vec<Cgroup>) -> usize {
        let mut names = Vec::new();
        if !self.job.is_empty() {
            names.extend(["slurmstepd.scope".into(), format!("job_{}", self.job), "step_0".into()]);
        }
        names.push(match self.container {
            "" => "task".into(),
            name => format!("lxc.payload.{name}"),
        });
        names.iter().fold(self.node, |parent, name| {
            let path = format!("{}/{name}", cgroups[parent].path);
            cgroups.iter().position(|it| it.path == path).unwrap_or_else(|| {
                cgroups.push(cgroups[parent].child(name));
                cgroups.len() - 1
            })
        })
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Children before their parents.
        self.cgroups.reverse();
    }
}
