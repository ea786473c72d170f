//! Our server, fed hand-built snapshots.

use std::{
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use iolens::{
    ldms::{self, Access, Auth, Ownership, Secret, Settings},
    snapshot::{MountTotals, ProbeSeries, Series, SeriesId, Snapshot},
};
use profiler_net::munge::Munge;
use profiler_records::{
    counts::{Counters, Interface, Op, Source},
    names::{Mount, Workload},
};
use tokio::{net::TcpListener, runtime::Runtime, sync::watch, task::JoinHandle};

use crate::site::Site;

pub const SAMPLER: &str = "n1/ebpfsampler";
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Node {
    pub port: u16,
    pub snapshots: watch::Sender<Arc<Snapshot>>,
    pub server: JoinHandle<()>,
    pub runtime: Runtime,
}

impl Node {
    pub fn start(series: &[Series]) -> Self {
        Self::guarded(series, Access::default())
    }

    pub fn guarded(series: &[Series], access: Access) -> Self {
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let port = listener.local_addr().unwrap().port();
        let mut first = Snapshot::empty(Duration::from_secs(1));
        first.started = UNIX_EPOCH + Duration::from_millis(0xabc);
        let (snapshots, receiver) = watch::channel(Arc::new(first));
        let by_user = matches!(access.auth, Auth::Munge(_));
        let ownership = Ownership { by_user, ..Ownership::default() };
        let settings = Settings {
            host: "n1".into(),
            component_id: 7,
            sampler_ops: vec![Op::Read, Op::Write],
            extra_sets: true,
            ownership,
        };
        let server = runtime.spawn(ldms::serve(listener, (settings, access), receiver));
        let node = Self { port, snapshots, server, runtime };
        node.publish(series);
        node
    }

    /// From now on, offers the same sample again and again, so that pushes come and say the same.
    pub fn keep_ticking(&self) {
        let snapshots = self.snapshots.clone();
        self.runtime.spawn(async move {
            loop {
                snapshots.send_modify(|_| {});
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        });
    }

    /// From now on the site probe `H5Dwrite` has seen the calls of a [`writer`].
    pub fn add_probe(&self, id: u64, calls: u64) {
        let Series { id, workload, mut counters, .. } = writer(id, "/", calls);
        let counters = counters.entry(Op::Write).clone();
        let series = Arc::new(ProbeSeries { id, workload, probe: "H5Dwrite".into(), counters });
        self.snapshots.send_modify(|snapshot| Arc::make_mut(snapshot).probes.push(series));
    }

    /// The next sample, with the mounts' totals summed from `series`.
    pub fn publish(&self, series: &[Series]) {
        let mut mounts = std::collections::BTreeMap::<_, Counters>::new();
        for series in series {
            *mounts.entry(series.mount.clone()).or_default() += &series.counters;
        }
        let mut next = Snapshot::clone(&self.snapshots.borrow());
        next.sequence += 1;
        next.time = UNIX_EPOCH + Duration::new(1_800_000_000 + next.sequence, 1_500_000);
        next.series = series.iter().cloned().map(Arc::new).collect();
        next.mounts = mounts
            .into_iter()
            .map(|(mount, counters)| Arc::new(MountTotals { mount, counters }))
            .collect();
        self.snapshots.send_replace(Arc::new(next));
    }
}

impl Site {
    /// Whoever runs the test sees every set.
    pub fn access(&self, method: &str) -> Access {
        let auth = match method {
            "ovis" => Auth::Ovis(Secret::read(&self.secret).unwrap()),
            "munge" => Auth::Munge(Munge::new(Some(self.socket.clone()))),
            _ => Auth::None,
        };
        Access { auth, aggregators: vec![nix::unistd::getuid().as_raw()], ..Access::default() }
    }
}

pub fn owned_by(id: u64, uid: u32) -> Series {
    let mut series = writer(id, "/a", 1);
    Arc::make_mut(&mut series.workload).uid = Some(uid);
    series
}

pub fn set_name(id: u64) -> String {
    format!("n1/iolens/abc-{id}")
}

/// Job 42, which made `writes` writes of 4096 bytes and 5,000 microseconds each to GPFS.
pub fn writer(id: u64, mount: &str, writes: u64) -> Series {
    let mut counters = Counters::default();
    let write = counters.entry(Op::Write);
    write.latency[12] = writes;
    write.ns = writes * 5_000_000;
    let transfers = write.transfers.insert(Box::default());
    transfers.by_interface[Interface::Posix as usize] = writes * 4096;
    transfers.size[12] = writes;
    transfers.throughput[9] = writes;
    let workload = Workload {
        job_id: "42".into(),
        step: "0".into(),
        ..Workload::plain(format!("/job_42/{id}"))
    };
    Series {
        id: SeriesId(id),
        workload: Arc::new(workload),
        mount: Arc::new(Mount::new(mount, "gpfs")),
        counters,
        pending: Vec::new(),
    }
}

/// A [`writer`] that also read 300 bytes in two calls, failed a third, and synced once.
pub fn busy(id: u64) -> Series {
    let mut series = writer(id, "/global/cfs", 1);
    let read = series.counters.entry(Op::Read);
    (read.errors, read.ns, read.latency[1]) = (1, 9000, 3);
    let transfers = read.transfers.insert(Box::default());
    transfers.by_interface[Interface::Aio as usize] = 100;
    transfers.by_interface[Interface::IoUring as usize] = 200;
    transfers.by_source[Source::Storage as usize] = 300;
    (transfers.size[7], transfers.size[8], transfers.throughput[15]) = (1, 1, 2);
    series.counters.entry(Op::Fsync).latency[31] = 1;
    series
}
