//! Synthetic records. Their figures vary at random, or they would pack far better than real ones.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, RandomState},
    time::SystemTime,
};

use profiler_records::{
    blame::testing::{MS, Script},
    counts::Op,
    record::{
        Micros, Record, micros,
        testing::{Calls, SECOND, START},
    },
};
use profiler_site::store::DAY_US;

use crate::server::USER;

pub const USERS: usize = 50;

/// Within a fifth of it.
pub fn about(value: u64) -> u64 {
    let fifth = value / 5;
    value - fifth + RandomState::new().hash_one(()) % (2 * fifth + 1)
}

/// When it began, in UTC.
pub fn yesterday_us() -> Micros {
    (micros(SystemTime::now()) / DAY_US - 1) * DAY_US
}

/// One second of a job that reads, writes and opens files on the shared filesystem.
pub fn usual() -> Vec<Calls> {
    vec![
        (Op::Read, about(20), 1 << 20, about(2 * MS)),
        (Op::Write, about(50), 4096, about(5000)),
        (Op::Open, about(20), 0, about(MS / 2)),
    ]
}

/// The same, and it syncs what it wrote.
pub fn syncing(sync_ms: u64) -> Vec<Calls> {
    [usual(), vec![(Op::Fsync, 4, 0, about(sync_ms * MS))]].concat()
}

pub struct Shape {
    pub samples: u64,
    pub seconds_each: u64,
    /// Each reads one file and writes another, after the last sample.
    pub ranks: u32,
}

/// `calls` gives one second of a sample. Every fiftieth job is the user's.
pub fn job(
    id: usize,
    start_us: Micros,
    shape: &Shape,
    calls: impl Fn(u64) -> Vec<Calls>,
) -> Record {
    let script = Script::new(&id.to_string(), "", (start_us - START) / SECOND);
    let sample = |script: Script, at| script.then(shape.seconds_each, &calls(at));
    let mut record = (0..shape.samples).fold(script.in_steps_of(shape.seconds_each), sample).end();
    let program = format!("solver{}", id % 20);
    for rank in 0..shape.ranks {
        for (name, op) in [("in", Op::Read), ("out", Op::Write)] {
            let path = format!("/scratch/{id}/{name}/part-{rank}.h5");
            let calls = [(Op::Open, 1, 0, about(MS)), (op, about(100), 1 << 20, about(MS / 5))];
            record.use_file(&path, (&program, Some(rank)), &calls);
        }
    }
    let (header, owner) = (&mut record.header, id % USERS);
    (header.user, header.uid) = match owner {
        0 => (USER.0.into(), Some(USER.1)),
        _ => (format!("user{owner}"), Some(5000 + owner as u32)),
    };
    let own = &mut header.submission;
    (own.job_name, own.account, own.partition) =
        (format!("case{}", id % 300), format!("project{}", owner % 10), "batch".into());
    record
}

/// Its id looks random, and is the same in each copy.
pub fn on_node(mut record: Record, node: usize) -> Record {
    let header = &mut record.header;
    let hash = |it| BuildHasherDefault::<DefaultHasher>::new().hash_one((&header.name, node, it));
    header.id = format!("{:016x}{:016x}", hash(0), hash(1));
    let own = &mut header.node;
    (own.name, own.cluster, own.kernel) =
        (format!("node{node:04}"), "synthetic".into(), "6.12.0-55.el10.x86_64".into());
    (own.cpu, own.cpus, own.memory_bytes) =
        ("AMD EPYC 9654 96-Core Processor".into(), 192, 768 << 30);
    record
}
