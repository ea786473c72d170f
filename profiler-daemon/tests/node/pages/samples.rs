//! Reports of sizes that no test could record, each with one thing to find.

use profiler_records::{
    analysis::{Analysis, Report},
    counts::Op,
    record::{
        Record,
        testing::{SECOND, calls, failures},
    },
};

const MIB: u64 = 1 << 20;
const MS: u64 = 1_000_000;

pub const SLOW_FILE: &str = "/scratch/projects/climate/run-2027-01-01/output/fields-0619.nc";

/// `load`, 1,000 steps of `solve` that take a second each, and `save`. Step 619 takes 200 s, from 619 s on.
pub fn many_phases() -> Report {
    let mut record = Record::of_job("1", "a");
    record.mark("load");
    record.use_file("/scratch/mesh", ("solver", Some(0)), &[(Op::Read, 900, MIB, MS / 2)]);
    for step in 1..=1000 {
        record.mark(&format!("solve/step {step}"));
        if step == 619 {
            for _ in 0..40 {
                record.header.end_us += 4 * SECOND;
                record.use_file(SLOW_FILE, ("solver", Some(1)), &[(Op::Write, 1, 4096, 4900 * MS)]);
            }
        } else {
            let write = [(Op::Write, 1, step * 2048, MS + step % 7 * 1000)];
            record.use_file(&format!("/scratch/out/{}", step % 50), ("solver", Some(0)), &write);
        }
    }
    record.mark("save");
    record.second(&[(Op::Open, failures(Op::Open, &[(2, 40)]))]);
    Report::of(&record)
}

/// Each node has a rank, and all write as much. Those of node 77 take a hundred times as long.
pub fn many_nodes(count: u32) -> Report {
    let record = |node: u32| {
        let mut record = Record::of_job("1", &format!("nid{node:04}"));
        let ns = if node == 77 { 90 * MS } else { 900_000 + u64::from(node % 13) * 1000 };
        for _ in 0..4 {
            record.use_file("/scratch/out", ("solver", Some(node)), &[(Op::Write, 10, MIB, ns)]);
        }
        record
    };
    let all = Vec::from_iter((0..count).map(record));
    let mut analysis =
        Analysis::new(&all[0].header, &Vec::from_iter(all[1..].iter().map(|it| &it.header)));
    all.iter().for_each(|record| analysis.add(record));
    analysis.finish(Vec::new())
}

/// After 400 s in which little happens, a checkpoint writes 97 MiB a second for 0.3 s. It ends at 600 s.
pub fn short_checkpoint() -> Report {
    let mut record = Record::of_job("1", "a");
    record.mark("load");
    record.second(&[(Op::Read, calls(Op::Read, 20, MIB, 2 * MS))]);
    record.mark("idle");
    record.header.end_us += 399 * SECOND;
    record.mark("checkpoint");
    record.lasting(SECOND * 3 / 10, &[(Op::Write, calls(Op::Write, 3, 97 * MIB / 10, 80 * MS))]);
    record.mark("solve");
    record.lasting(SECOND * 7 / 10, &[(Op::Write, failures(Op::Write, &[(28, 7)]))]);
    record.header.end_us += 199 * SECOND;
    Report::of(&record)
}
