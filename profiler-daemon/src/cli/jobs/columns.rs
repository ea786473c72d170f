//! The columns of `iolens jobs`.

use std::cmp::Ordering;

use profiler_records::{
    profile::listing::{Gist, Job, last_us},
    record::{Header, Submission, Totals},
    text::{
        format::{bytes, duration, percent},
        table::{
            Align::{self, Left, Right},
            elide,
        },
        time::local_time,
    },
};

const USUAL: &str = "jobid,user,state,start,elapsed,read,written,metadata,iotime";
/// Those that only a job's report can tell.
const OF_GIST: [&str; 5] = ["image", "finding", "ioshare", "atstake", "verdict"];

#[derive(Clone, Copy)]
pub struct Column {
    pub name: &'static str,
    pub align: Align,
    pub show: fn(&Job) -> String,
    /// What it is sorted by, if not by what it shows.
    value: Option<fn(&Job) -> Option<i128>>,
}

const fn text(name: &'static str, show: fn(&Job) -> String) -> Column {
    Column { name, align: Left, show, value: None }
}

impl Column {
    const fn by(self, value: fn(&Job) -> Option<i128>) -> Self {
        Self { value: Some(value), ..self }
    }

    /// As a table has it.
    pub fn cell(&self, job: &Job) -> String {
        if self.name == "node" { elide(&(self.show)(job), 40) } else { (self.show)(job) }
    }
}

/// A column of one number, which a job may lack.
macro_rules! figure {
    ($name:literal, $show:expr, |$job:ident| $value:expr) => {{
        fn value($job: &Job) -> Option<i128> {
            Option::from($value).map(|it: u64| it.into())
        }
        let show = |job: &Job| or_dash(value(job).map(|it| $show(it as u64)));
        Column { name: $name, align: Right, show, value: Some(value) }
    }};
}

const ALL: &[Column] = &[
    text("jobid", |it| it.job_id.clone()),
    text("jobidraw", |it| header(it).number().into()),
    text("jobname", |it| or_empty(&submission(it).job_name)),
    text("account", |it| or_empty(&submission(it).account)),
    text("partition", |it| or_empty(&submission(it).partition)),
    text("arrayjobid", |it| or_empty(&submission(it).array_job_id)),
    figure!("arraytaskid", plain, |it| submission(it).array_task_id.map(u64::from)),
    text("hetjobid", |it| or_empty(&submission(it).het_job_id)),
    figure!("hetjoboffset", plain, |it| submission(it).het_job_offset.map(u64::from)),
    figure!("attempt", plain, |it| submission(it).attempt.map(u64::from)),
    text("kind", |it| header(it).kind.name().into()),
    text("user", |it| header(it).owner()),
    figure!("uid", plain, |it| header(it).uid.map(u64::from)),
    text("node", |it| header(it).node.name.clone()),
    text("cluster", |it| header(it).node.cluster.clone()),
    text("state", |it| if header(it).running { "running" } else { "finished" }.into()),
    text("complete", |it| if it.summary.complete { "yes" } else { "no" }.into()),
    text("start", |it| local_time(header(it).start_us)).by(|it| Some(header(it).start_us.into())),
    text("end", |it| or_dash((!header(it).running).then(|| local_time(header(it).end_us))))
        .by(|it| Some(last_us(&it.summary).into())),
    figure!("elapsed", elapsed, |it| header(it).end_us.abs_diff(header(it).start_us)),
    figure!("read", size, |it| totals(it).read_bytes),
    figure!("written", size, |it| totals(it).write_bytes),
    figure!("readbytes", plain, |it| totals(it).read_bytes),
    figure!("writebytes", plain, |it| totals(it).write_bytes),
    figure!("reads", plain, |it| totals(it).reads),
    figure!("writes", plain, |it| totals(it).writes),
    figure!("metadata", plain, |it| totals(it).metadata_calls),
    figure!("errors", plain, |it| totals(it).errors),
    figure!("iotime", time, |it| totals(it).io_ns),
    figure!("cputime", time, |it| totals(it).cpu_ns),
    Column {
        show: |it| {
            or_dash(totals(it).peak_memory_bytes.map(|peak| header(it).memory_measure.show(peak)))
        },
        ..figure!("memory", size, |it| totals(it).peak_memory_bytes)
    },
    figure!("cache", |it| format!(">={}", size(it)), |it| totals(it).peak_cache_bytes),
    figure!("cpus", |it| it as f64 / 1000.0, |it| totals(it).allowed_millicpus),
    figure!("memlimit", size, |it| totals(it).memory_limit_bytes),
    figure!("fetched", size, |it| totals(it).fetched_bytes_total),
    figure!("majorfaults", plain, |it| totals(it).major_faults_total),
    text("tags", |it| {
        Vec::from_iter(header(it).tags.iter().map(|(key, value)| format!("{key}={value}")))
            .join(",")
    }),
    text("id", |it| header(it).id.clone()),
    text("image", |it| or_empty(&gist(it, |it| it.images.join(",")).unwrap_or_default())),
    text("finding", |it| or_dash(gist(it, |it| it.finding.clone()).flatten())),
    figure!("ioshare", |it| percent(it as f64 / 1e9), |it| gist(it, |it| (it.io_share * 1e9)
        as u64)),
    figure!("atstake", time, |it| gist(it, |it| (it.at_stake_seconds * 1e9) as u64)),
    text("verdict", |it| or_dash(gist(it, |it| it.verdict.clone()))),
];

fn header(job: &Job) -> &Header {
    &job.summary.header
}

fn submission(job: &Job) -> &Submission {
    &job.summary.header.submission
}

fn totals(job: &Job) -> &Totals {
    &job.summary.totals
}

fn gist<T>(job: &Job, part: fn(&Gist) -> T) -> Option<T> {
    job.gist.as_ref().map(part)
}

fn or_empty(text: &str) -> String {
    or_dash(Some(text).filter(|it| !it.is_empty()))
}

fn plain(number: u64) -> u64 {
    number
}

fn time(ns: u64) -> String {
    duration(ns as f64 / 1e9)
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

fn size(amount: u64) -> String {
    bytes(amount as f64)
}

/// `[DAYS-]HH:MM:SS`, as Slurm writes it.
fn elapsed(micros: u64) -> String {
    let seconds = micros / 1_000_000;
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
        // sacct takes a width after a `%`.
        let names = list
            .split([',', ' '])
            .map(|name| name.split('%').next().unwrap_or(name).to_lowercase());
        for name in names.filter(|name| !name.is_empty() || list.trim().is_empty()) {
            let found = ALL.iter().filter(|column| name == "all" || name == column.name);
            if found.inspect(|&&column| columns.push(column)).count() == 0 {
                let names = Vec::from_iter(ALL.iter().map(|column| column.name)).join(", ");
                return Err(format!("there is no column {name:?}; choose among {names}"));
            }
        }
        Ok(Self(columns))
    }

    pub fn need_gists(&self) -> bool {
        self.0.iter().any(|it| OF_GIST.contains(&it.name))
    }
}

/// Columns, each with whether its greatest comes first.
#[derive(Clone, Default)]
pub struct Sorting(Vec<(Column, bool)>);

impl Sorting {
    pub fn parse(list: &str) -> Result<Self, String> {
        let mut all = Vec::new();
        for name in list.split(',').map(str::trim) {
            let Columns(columns) = Columns::parse(name.trim_start_matches(['-', '+']))?;
            all.extend(columns.into_iter().map(|it| (it, name.starts_with('-'))));
        }
        Ok(Self(all))
    }

    pub fn needs_gists(&self) -> bool {
        self.0.iter().any(|it| OF_GIST.contains(&it.0.name))
    }

    pub fn apply(&self, jobs: &mut [Job]) {
        for (column, is_falling) in self.0.iter().rev() {
            let order = |a: &Job, b: &Job| match column.value {
                Some(value) => value(a).cmp(&value(b)),
                None => natural(&(column.show)(a), &(column.show)(b)),
            };
            jobs.sort_by(|a, b| if *is_falling { order(b, a) } else { order(a, b) });
        }
    }
}

/// `4711_2` comes before `4711_10`.
fn natural(a: &str, b: &str) -> Ordering {
    fn parts(text: &str) -> impl Iterator<Item = (usize, &[u8])> {
        let parts = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        parts.map(|it| (if it[0].is_ascii_digit() { it.len() } else { usize::MAX }, it))
    }
    parts(a).cmp(parts(b))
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
        assert_eq!(names("JobID%20, Elapsed,").unwrap(), "jobid,elapsed");
        assert_eq!(names("+id").unwrap(), format!("{USUAL},id"));
        assert!(names("jobid,x").unwrap_err().contains("choose among jobid, "));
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
        assert_eq!(
            [59, 35 * 86_400 + 3723].map(|it| elapsed(it * 1_000_000)),
            ["00:00:59", "35-01:02:03"]
        );
    }
}
