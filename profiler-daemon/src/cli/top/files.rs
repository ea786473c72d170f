//! The busiest files of a job or container that runs.

use std::sync::Arc;

use profiler_net::client::{self, escaped};
use profiler_records::{
    counts::{Activity, Class},
    names::Workload,
    record::FileRow,
    text::{format, table::elide, terminal::inert},
};
use ratatui::{style::Stylize, text::Line};

use crate::{cli::client::Client, history::BusiestFiles, http::records::FILES};

/// Figures give way, from the right, until a path has this many columns.
const PATH_WIDTH: usize = 40;
const FIGURE_WIDTH: usize = 11;
const HEADINGS: [&str; 7] = ["TIME", "READ", "WRITTEN", "IDLE", "READS", "WRITES", "META"];

/// A workload whose files are shown.
pub struct Files {
    pub workload: Arc<Workload>,
    /// The last that the daemon gave. They stay when the job ends.
    known: Option<BusiestFiles>,
    refusal: Option<String>,
    /// Lines scrolled past.
    pub scroll: usize,
}

pub fn get(client: &Client, workload: &Workload) -> anyhow::Result<BusiestFiles> {
    let Workload { scheduler, job_id, cgroup, container, .. } = workload;
    let [scheduler, job_id, cgroup, container] =
        [scheduler, job_id, cgroup, container].map(|name| escaped(name));
    client.get(&format!(
        "{FILES}?scheduler={scheduler}&job_id={job_id}&cgroup={cgroup}&container={container}"
    ))
}

impl Files {
    pub fn of(workload: Arc<Workload>) -> Self {
        Self { workload, known: None, refusal: None, scroll: 0 }
    }

    pub fn update(&mut self, answer: anyhow::Result<BusiestFiles>) {
        self.refusal = answer.as_ref().err().map(|error| match error.downcast_ref() {
            Some(client::Error::Refused { text, .. }) => text.trim().into(),
            _ => format!("{error:#}"),
        });
        self.known = answer.ok().or(self.known.take());
    }

    /// Those that stay at the top, and those that scroll.
    pub fn lines(&self, width: u16) -> [Vec<Line<'static>>; 2] {
        let whole = Workload { step: String::new(), ..Workload::clone(&self.workload) };
        let whole = match whole.job_id.is_empty() {
            true => whole,
            false => Workload { container: String::new(), ..whole },
        };
        let title = format!("Files of {}, by their time in calls so far", whole.title());
        let refusal = self.refusal.as_ref().map(|text| Line::from(inert(text)).yellow());
        let mut top = vec![Line::from(inert(title)).bold(), refusal.unwrap_or_default()];
        let Some(BusiestFiles { end_us, files }) = &self.known else { return [top, Vec::new()] };

        let width = usize::from(width);
        let figures = (width.saturating_sub(PATH_WIDTH) / FIGURE_WIDTH).clamp(1, HEADINGS.len());
        let line = |cells: [String; 7], name: &str| {
            let cells =
                cells.iter().take(figures).map(|it| format!("{it:>0$}  ", FIGURE_WIDTH - 2));
            let room = width.saturating_sub(figures * FIGURE_WIDTH);
            Line::from(String::from_iter(cells) + &elide(&inert(name), room))
        };
        top.push(line(HEADINGS.map(String::from), "PATH").bold());
        let rows = files.iter().map(|file| match &*file.path {
            "" => line(cells(file, *end_us), "(the rest)").dim(),
            path => line(cells(file, *end_us), path),
        });
        [top, rows.collect()]
    }
}

fn cells(FileRow { work, is_short, last_us, .. }: &FileRow, end_us: i64) -> [String; 7] {
    let some = |amount: u64, format: fn(f64) -> String| match amount {
        0 => "-".into(),
        _ => format(amount as f64),
    };
    let idle_seconds = last_us.map(|last_us| (end_us - last_us) / 1_000_000);
    [
        format!(
            "{}{}",
            if *is_short { ">=" } else { "" },
            format::duration(work.ns() as f64 / 1e9)
        ),
        some(work.read.bytes, format::bytes),
        some(work.written.bytes, format::bytes),
        some(idle_seconds.unwrap_or(0).max(0) as u64, format::duration),
        some(work[Activity::Read].calls, format::count),
        some(work[Activity::Write].calls, format::count),
        some(work.of_class(Class::Metadata).calls, format::count),
    ]
}
