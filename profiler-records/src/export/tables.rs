//! The tables, and their rows. Columns may be added, never changed; docs/export.md describes them.

use anyhow::{Result, ensure};

use super::{
    gpus, load, rows,
    selection::Selection,
    sink::{
        Column, Emit, Names, Type,
        Value::{self, Count, Number, Text, Time},
        in_seconds,
    },
};
use crate::{
    counts::{BUCKETS, Errno, quantile::Scale},
    record::{
        Key, Point, Record, Summary,
        gpus::GpuUse,
        usage::{
            ALLOWED_MILLICPUS, CACHE_BYTES, CPU_NS, DESCRIPTORS, FETCHED_BYTES, IO_PRESSURE_NS,
            MAJOR_FAULTS, MEMORY_BYTES, MEMORY_LIMIT_BYTES, PEAK_MEMORY_BYTES, REFAULT_BYTES,
        },
    },
    text::time::seconds,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Table {
    /// Calls, bytes and time in each interval, by workload, phase, mount and operation
    Io,
    /// The buckets of latency, size and throughput over each phase
    Histograms,
    /// CPU time, memory, descriptors and pressure in each interval
    Resources,
    /// One row for each job on each node
    Jobs,
    /// The calls that failed in each phase, by error
    Errors,
    /// The files that each record lists, and the rest
    Files,
    /// The folders that each record lists, and the rest
    Folders,
    /// The programs of each record
    Programs,
    /// The ranks of each record
    Ranks,
    /// What reached storage and how long it waited, by the minute or finer
    Load,
}

const INTERVAL: Names = &[(Type::Time, "time"), (Type::Number, "interval_seconds")];
const WHO: Names = &[(Type::Text, "node record job_id user step container image cgroup phase")];
const WHEREABOUTS: Names = &[(Type::Text, "cluster filesystem")];
const WHERE: Names = &[(Type::Text, "mount fstype op")];

fn who(record: &Record, workload: u32, phase: u32) -> [Value<'_>; 9] {
    let (header, it) = (&record.header, &record.workloads[workload as usize]);
    // A workload past the record's limit has no names of its own.
    let job_id = if header.kind == crate::record::Kind::Job { &header.name } else { &it.job_id };
    let phase = &record.phases[phase as usize];
    [
        &header.node.name,
        &header.id,
        job_id,
        header.user_name(),
        &it.step,
        &it.container,
        &it.image,
        &it.cgroup,
        phase,
    ]
    .map(Text)
}

fn who_and_where<'r>(record: &'r Record, key: &'r Key) -> Vec<Value<'r>> {
    let mount = record.mount(key);
    [
        &who(record, key.workload, key.phase)[..],
        &[&*mount.path, &*mount.fstype, key.op.name()].map(Text),
    ]
    .concat()
}

/// The last columns of the tables that have a mount.
fn whereabouts<'r>(record: &'r Record, key: &Key) -> [Value<'r>; 2] {
    [Text(&record.header.node.cluster), Text(&record.mounts[key.mount as usize].filesystem)]
}

fn interval(point: &Point) -> [Value<'static>; 2] {
    [Time(point.start_us), Number(Some(seconds(point.end_us - point.start_us)))]
}

impl Table {
    pub(super) fn name(self) -> &'static str {
        [
            "io",
            "histograms",
            "resources",
            "jobs",
            "errors",
            "files",
            "folders",
            "programs",
            "ranks",
            "load",
        ][self as usize]
    }

    /// Refuses a selection that its rows cannot be cut by.
    pub fn check(self, selection: &Selection) -> Result<()> {
        let (has_ops, has_mounts) = match self {
            Self::Files | Self::Folders | Self::Load => (false, true),
            Self::Programs | Self::Ranks => (false, false),
            _ => (true, true),
        };
        let name = self.name();
        ensure!(
            has_ops || selection.ops.is_empty(),
            "the table {name} is not kept by operation; leave out --op, and use its columns"
        );
        ensure!(
            has_mounts || selection.mounts.is_empty(),
            "the table {name} is not kept by mount; leave out --mount"
        );
        Ok(())
    }

    /// The first is always `time`.
    pub(super) fn columns(self) -> Vec<Column> {
        use Type::{Count, Number, Text, Time};
        let parts: &[Names] = match self {
            Self::Io => &[
                INTERVAL,
                WHO,
                WHERE,
                &[(Count, "ops errors bytes"), (Number, "seconds")],
                WHEREABOUTS,
            ],
            Self::Histograms => &[
                &[(Time, "time")],
                WHO,
                WHERE,
                &[(Text, "histogram"), (Count, "bucket"), (Number, "low high"), (Count, "ops")],
                WHEREABOUTS,
            ],
            Self::Resources => &[
                INTERVAL,
                WHO,
                &[
                    (Number, "cpu_seconds io_pressure_seconds"),
                    (Count, "refault_bytes memory_bytes peak_memory_bytes descriptors"),
                    (Count, "node_used_bytes node_cached_bytes node_swapped_bytes"),
                    (Text, "cluster memory_measure"),
                    (Count, "cache_bytes allowed_millicpus memory_limit_bytes"),
                    (Count, "fetched_bytes_total major_faults_total"),
                ],
                gpus::COLUMNS,
            ],
            Self::Errors => &[
                &[(Time, "time")],
                WHO,
                WHERE,
                &[(Count, "errno"), (Text, "error"), (Count, "errors")],
                WHEREABOUTS,
            ],
            Self::Jobs => &[
                &[
                    (Time, "time end_time"),
                    (Text, "node record job_id user kind name state"),
                    (Count, "uid reads read_bytes writes write_bytes metadata_ops errors"),
                    (Number, "seconds cpu_seconds"),
                    (Count, "peak_memory_bytes"),
                    (Text, "kernel cpu version attach cluster"),
                    (Count, "complete"),
                    (Text, "memory_measure"),
                    (Count, "peak_cache_bytes allowed_millicpus memory_limit_bytes"),
                    (Count, "fetched_bytes_total major_faults_total"),
                ],
                gpus::COLUMNS,
                &[
                    (Text, "job_name account partition array_job_id het_job_id"),
                    (Count, "array_task_id het_job_offset attempt"),
                ],
            ],
            Self::Files => &rows::FILES,
            Self::Folders => &rows::FOLDERS,
            Self::Programs => &rows::PROGRAMS,
            Self::Ranks => &rows::RANKS,
            Self::Load => &[load::COLUMNS],
        };
        Column::all(parts)
    }

    pub(super) fn rows<'r>(
        self,
        record: &'r Record,
        selection: &Selection,
        emit: Emit<'_, 'r>,
    ) -> Result<()> {
        let mut points = record.points.iter().filter(|point| selection.has(point.start_us));
        match self {
            Self::Io => points.try_for_each(|point| io(record, point, emit)),
            Self::Resources => points.try_for_each(|point| resources(record, point, emit)),
            Self::Histograms => histograms(record, emit),
            Self::Jobs => job(record, emit),
            Self::Errors => errors(record, emit),
            Self::Files => rows::files(record, emit),
            Self::Folders => rows::folders(record, emit),
            Self::Programs => rows::programs(record, emit),
            Self::Ranks => rows::ranks(record, emit),
            Self::Load => load::rows(record, selection, emit),
        }
    }
}

fn io<'r>(record: &'r Record, point: &'r Point, emit: Emit<'_, 'r>) -> Result<()> {
    // The others only tell of calls that had not returned.
    for flow in
        point.flows.iter().filter(|flow| flow.calls | flow.errors | flow.bytes | flow.ns != 0)
    {
        let counts = [flow.calls, flow.errors, flow.bytes].map(|count| Count(Some(count)));
        emit(
            &[
                &interval(point)[..],
                &who_and_where(record, &flow.key),
                &counts,
                &[in_seconds(flow.ns)],
                &whereabouts(record, &flow.key),
            ]
            .concat(),
        )?;
    }
    Ok(())
}

fn resources<'r>(record: &'r Record, point: &Point, emit: Emit<'_, 'r>) -> Result<()> {
    let node = point.node_memory;
    let node = [
        node.map(|it| it.used_bytes),
        node.map(|it| it.cached_bytes),
        node.map(|it| it.swapped_bytes),
    ];
    for it in &point.usage {
        let times = [CPU_NS, IO_PRESSURE_NS].map(|gauge| in_seconds(it.get(gauge)));
        let own = [REFAULT_BYTES, MEMORY_BYTES, PEAK_MEMORY_BYTES, DESCRIPTORS]
            .map(|gauge| Count(it.get(gauge)));
        emit(
            &[
                &interval(point)[..],
                &who(record, it.workload, it.phase),
                &times,
                &own,
                &node.map(Count),
                &[Text(&record.header.node.cluster), Text(record.header.memory_measure.name())],
                &[CACHE_BYTES, ALLOWED_MILLICPUS, MEMORY_LIMIT_BYTES, FETCHED_BYTES, MAJOR_FAULTS]
                    .map(|gauge| Count(it.get(gauge))),
                &gpus::cells(GpuUse::of([it])),
            ]
            .concat(),
        )?;
    }
    Ok(())
}

fn histograms<'r>(record: &'r Record, emit: Emit<'_, 'r>) -> Result<()> {
    for (key, counters) in &record.totals {
        let transfers = counters.transfers.as_deref();
        let all = [
            ("latency", Some(&counters.latency)),
            ("size", transfers.map(|it| &it.size)),
            ("throughput", transfers.map(|it| &it.throughput)),
        ];
        for (name, histogram) in all {
            for (bucket, &calls) in
                histogram.into_iter().flatten().enumerate().filter(|it| *it.1 > 0)
            {
                // A throughput bucket's ends, in bytes per second, are those of a size bucket times this.
                let (scale, factor) = match name {
                    "latency" => (Scale::Latency, 1.0),
                    "size" => (Scale::Size, 1.0),
                    _ => (Scale::Size, 1e6 / 512.0),
                };
                let range = scale.range(bucket);
                let (low, high) = (
                    Some(range.start * factor),
                    (bucket + 1 < BUCKETS).then_some(range.end * factor),
                );
                let own = [
                    Text(name),
                    Count(Some(bucket as u64)),
                    Number(low),
                    Number(high),
                    Count(Some(calls)),
                ];
                emit(
                    &[
                        &[Time(record.header.start_us)][..],
                        &who_and_where(record, key),
                        &own,
                        &whereabouts(record, key),
                    ]
                    .concat(),
                )?;
            }
        }
    }
    Ok(())
}

fn errors<'r>(record: &'r Record, emit: Emit<'_, 'r>) -> Result<()> {
    for (key, counters) in &record.totals {
        for (errno, calls) in counters.failures() {
            let own = [
                Count(errno.map(|it| it.0.into())),
                Text(errno.and_then(Errno::name).unwrap_or_default()),
                Count(Some(calls)),
            ];
            let time = [Time(record.header.start_us)];
            emit(
                &[&time[..], &who_and_where(record, key), &own, &whereabouts(record, key)].concat(),
            )?;
        }
    }
    Ok(())
}

fn job<'r>(record: &'r Record, emit: Emit<'_, 'r>) -> Result<()> {
    let (header, Summary { totals: it, complete, .. }) = (&record.header, record.summary());
    let job_id = record.job_id();
    let state = if header.running { "running" } else { "finished" };
    let (node, own) = (&header.node, &header.submission);
    let counts = [it.reads, it.read_bytes, it.writes, it.write_bytes, it.metadata_calls, it.errors];
    emit(
        &[
            &[Time(header.start_us), Time(header.end_us)][..],
            &[
                &node.name,
                &header.id,
                job_id,
                header.user_name(),
                header.kind.name(),
                &header.name,
                state,
            ]
            .map(Text),
            &[Count(header.uid.map(u64::from))],
            &counts.map(|count| Count(Some(count))),
            &[in_seconds(it.io_ns), in_seconds(it.cpu_ns), Count(it.peak_memory_bytes)],
            &[&node.kernel, &node.cpu, &node.version, &node.attach, &node.cluster]
                .map(|text| Text(text)),
            &[Count(Some(complete.into())), Text(header.memory_measure.name())],
            &[it.peak_cache_bytes, it.allowed_millicpus, it.memory_limit_bytes].map(Count),
            &[it.fetched_bytes_total, it.major_faults_total].map(Count),
            &gpus::cells(GpuUse::of_record(record)),
            &[&own.job_name, &own.account, &own.partition, &own.array_job_id, &own.het_job_id]
                .map(|text| Text(text)),
            &[own.array_task_id, own.het_job_offset, own.attempt]
                .map(|it| Count(it.map(u64::from))),
        ]
        .concat(),
    )
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;
    use crate::{
        counts::Op,
        record::{
            Usage,
            testing::{calls, failures},
        },
    };

    #[test]
    fn each_row_fits_its_columns_and_the_manual_names_those() {
        let manual = include_str!("../../../docs/export.md");
        let mut record = Record::of_job("1", "a");
        record.second(&[
            (Op::Read, calls(Op::Read, 1, 1, 1)),
            (Op::Open, failures(Op::Open, &[(2, 1)])),
        ]);
        record.use_file("/a", ("sh", Some(0)), &[(Op::Read, 1, 1, 1)]);
        record.points[0].add_usage(Usage::default());
        record.second(&[(Op::Write, calls(Op::Write, 1, 1, 1))]);
        record.estimate_load();
        for table in Table::value_variants() {
            let columns = table.columns();
            let mut rows = Vec::new();
            let mut kinds = |row: &[Value]| {
                rows.push(Vec::from_iter(
                    row.iter().map(|it| format!("{it:?}").split('(').next().unwrap().to_owned()),
                ));
                Ok(())
            };
            table.rows(&record, &Selection::default(), &mut kinds).unwrap();
            assert_eq!(
                rows[0],
                Vec::from_iter(columns.iter().map(|it| format!("{:?}", it.kind))),
                "{table:?}"
            );
            for Column { name, .. } in columns {
                assert!(manual.contains(&format!("`{name}`")), "{name}");
            }
        }
    }

    #[test]
    fn errors_without_a_number_have_a_row_too() {
        let mut opens = failures(Op::Open, &[(2, 5)]);
        opens.errors += 3;
        let mut record = Record::of_job("1", "a");
        record.second(&[(Op::Open, opens)]);
        let mut rows = Vec::new();
        let mut keep = |row: &[Value]| {
            rows.push(format!("{:?}", &row[13..16]));
            Ok(())
        };
        errors(&record, &mut keep).unwrap();
        let numbered = r#"[Count(Some(2)), Text("ENOENT"), Count(Some(5))]"#;
        assert_eq!(rows, [numbered, r#"[Count(None), Text(""), Count(Some(3))]"#]);
    }

    #[test]
    fn a_call_lies_between_the_ends_of_its_buckets() {
        let mut record = Record::of_job("1", "a");
        record.second(&[(Op::Read, calls(Op::Read, 1, 3000, 5_000_000))]);
        let mut truths = [0.005, 3000.0, 600_000.0].into_iter();
        let mut check = |row: &[Value]| {
            let ([.., Number(Some(low)), Number(Some(high)), _, _, _], truth) =
                (row, truths.next().unwrap())
            else {
                panic!()
            };
            assert!((*low..*high).contains(&truth), "{row:?}");
            Ok(())
        };
        histograms(&record, &mut check).unwrap();
        assert_eq!(truths.next(), None);
    }
}
