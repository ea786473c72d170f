//! The columns of `iolens jobs`.

use profiler_records::{
    record::Summary,
    text::{
        format::{bytes, duration},
        table::{
            Align::{self, Left, Right},
            elide,
        },
        time::local_time,
    },
};

const USUAL: &str = "jobid,user,state,start,elapsed,read,written,metadata,iotime";

#[derive(Clone, Copy)]
pub struct Column {
    pub name: &'static str,
    pub align: Align,
    pub show: fn(&Summary) -> String,
}

const fn column(name: &'static str, align: Align, show: fn(&Summary) -> String) -> Column {
    Column { name, align, show }
}

const ALL: &[Column] = &[
    column("jobid", Left, |it| it.header.name.clone()),
    column("kind", Left, |it| it.header.kind.name().into()),
    column("user", Left, |it| match it.header.user_name() {
        "" => or_dash(it.header.uid),
        name => name.into(),
    }),
    column("uid", Right, |it| or_dash(it.header.uid)),
    column("node", Left, |it| elide(&it.header.node.name, 40)),
    column("cluster", Left, |it| it.header.node.cluster.clone()),
    column("state", Left, |it| if it.header.running { "running" } else { "finished" }.into()),
    column("complete", Left, |it| if it.complete { "yes" } else { "no" }.into()),
    column("start", Left, |it| local_time(it.header.start_us)),
    column("end", Left, |it| or_dash((!it.header.running).then(|| local_time(it.header.end_us)))),
    column("elapsed", Right, |it| elapsed((it.header.end_us - it.header.start_us) / 1_000_000)),
    column("read", Right, |it| bytes(it.totals.read_bytes as f64)),
    column("written", Right, |it| bytes(it.totals.write_bytes as f64)),
    column("readbytes", Right, |it| it.totals.read_bytes.to_string()),
    column("writebytes", Right, |it| it.totals.write_bytes.to_string()),
    column("reads", Right, |it| it.totals.reads.to_string()),
    column("writes", Right, |it| it.totals.writes.to_string()),
    column("metadata", Right, |it| it.totals.metadata_calls.to_string()),
    column("errors", Right, |it| it.totals.errors.to_string()),
    column("iotime", Right, |it| duration(it.totals.io_ns as f64 / 1e9)),
    column("cputime", Right, |it| or_dash(it.totals.cpu_ns.map(|ns| duration(ns as f64 / 1e9)))),
    column("memory", Right, |it| {
        or_dash(it.totals.peak_memory_bytes.map(|peak| it.header.memory_measure.show(peak)))
    }),
    column("cache", Right, |it| {
        or_dash(size(it.totals.peak_cache_bytes).map(|it| format!(">={it}")))
    }),
    column("cpus", Right, |it| or_dash(it.totals.allowed_millicpus.map(|it| it as f64 / 1000.0))),
    column("memlimit", Right, |it| or_dash(size(it.totals.memory_limit_bytes))),
    column("fetched", Right, |it| or_dash(size(it.totals.fetched_bytes_total))),
    column("majorfaults", Right, |it| or_dash(it.totals.major_faults_total)),
    column("tags", Left, |it| {
        Vec::from_iter(it.header.tags.iter().map(|(key, value)| format!("{key}={value}"))).join(",")
    }),
    column("id", Left, |it| it.header.id.clone()),
];

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

fn size(amount: Option<u64>) -> Option<String> {
    amount.map(|it| bytes(it as f64))
}

/// `[DAYS-]HH:MM:SS`, as Slurm writes it.
fn elapsed(seconds: i64) -> String {
    let days = Some(seconds / 86_400).filter(|&days| days > 0).map(|days| format!("{days}-"));
    let [hours, minutes, seconds] = [seconds / 3600 % 24, seconds / 60 % 60, seconds % 60];
    format!("{}{hours:02}:{minutes:02}:{seconds:02}", days.unwrap_or_default())
}

#[derive(Clone)]
pub struct Columns(pub Vec<Column>);

impl Columns {
    pub fn parse(list: &str) -> Result<Self, String> {
        if let Some(more) = list.strip_prefix('+') {
            return Self::parse(&format!("{USUAL},{more}"));
        }
        let mut columns = Vec::new();
        for name in list.split(',').map(|name| name.trim().to_lowercase()) {
            let found = ALL.iter().filter(|column| name == "all" || name == column.name);
            if found.inspect(|&&column| columns.push(column)).count() == 0 {
                let names = Vec::from_iter(ALL.iter().map(|column| column.name)).join(", ");
                return Err(format!("there is no column {name:?}; choose among {names}"));
            }
        }
        Ok(Self(columns))
    }
}

impl Default for Columns {
    fn default() -> Self {
        Self(
            USUAL
                .split(',')
                .filter_map(|name| ALL.iter().find(|it| it.name == name))
                .copied()
                .collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_chooses_or_adds_columns_in_any_case() {
        let names = |list| {
            Columns::parse(list).map(|it| Vec::from_iter(it.0.iter().map(|it| it.name)).join(","))
        };
        assert_eq!(names("JobID, Elapsed").unwrap(), "jobid,elapsed");
        assert_eq!(names("+id").unwrap(), format!("{USUAL},id"));
        assert!(names("jobid,").unwrap_err().contains("choose among jobid, kind"));
    }

    #[test]
    fn the_manual_lists_every_column() {
        let manual = include_str!("../../../../docs/profiles.md");
        for Column { name, .. } in ALL {
            assert!(manual.contains(&format!("`{name}`")), "{name}");
        }
    }

    #[test]
    fn a_long_job_shows_its_days() {
        assert_eq!([59, 35 * 86_400 + 3723].map(elapsed), ["00:00:59", "35-01:02:03"]);
    }
}
