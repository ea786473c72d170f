//! What the live view shows, and how readings and keys change it.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use profiler_records::{names::Workload, text::format};
use ratatui::{termion::event::Key, widgets::TableState};

use super::{
    files::Files,
    query::Query,
    rows::{Row, Subject, is_lock},
    source::{Reading, Window},
};
use crate::history::BusiestFiles;

pub const MOUNTS: usize = 0;
pub const SERIES: usize = 1;
const PAGE_LINES: isize = 10;
/// For how long a restart is told of, unless a call was stuck.
const RESTART_SHOWN: Duration = Duration::from_secs(300);

#[derive(PartialEq)]
pub enum Flow {
    Continue,
    Quit,
}

pub enum Mode {
    Tables,
    /// Keys go to the filter.
    Typing,
    Opened(Opened),
    Files(Files),
}

/// A row whose histograms are shown.
pub struct Opened {
    pub subject: Subject,
    /// Show the last measurement, rather than all since the series began.
    pub recent: bool,
    /// Lines scrolled past.
    pub scroll: usize,
}

pub struct State {
    pub query: Query,
    pub mode: Mode,
    pub window: Window,
    /// At [`MOUNTS`] and [`SERIES`].
    pub tables: [Vec<Row>; 2],
    pub scrolling: [TableState; 2],
    /// The table that has the cursor.
    pub focus: usize,
    /// The row that the cursor follows. Until one is chosen, it stays on the first.
    chosen: Option<Subject>,
    last: Reading,
    arrived: Instant,
    pause: Duration,
    failure: Option<String>,
    /// When the daemon was last found restarted.
    restarted: Option<Instant>,
    /// The mounts that had stuck calls then. The new daemon cannot see those.
    left_stuck: BTreeSet<String>,
}

impl State {
    pub fn new(first: Reading, pause: Duration, query: Query) -> Self {
        let window = Window::between(&first, &first);
        Self {
            tables: query.tables(&window),
            query,
            mode: Mode::Tables,
            window,
            scrolling: Default::default(),
            focus: SERIES,
            chosen: None,
            last: first,
            arrived: Instant::now(),
            pause,
            failure: None,
            restarted: None,
            left_stuck: BTreeSet::new(),
        }
    }

    pub fn update(&mut self, reading: anyhow::Result<Reading>) {
        self.failure = reading.as_ref().err().map(|error| format!("{error:#}"));
        let Ok(now) = reading else { return };
        let restarted = now.sample.started != self.last.sample.started;
        if restarted {
            let all = self.window.series.iter();
            let stuck = all.filter(|it| it.pending.keys().any(|op| !is_lock(op)));
            self.left_stuck.extend(stuck.map(|it| it.mount.path.clone()));
            self.restarted = Some(Instant::now());
        }
        if restarted || now.sample.sequence != self.last.sample.sequence {
            self.window = Window::between(if restarted { &now } else { &self.last }, &now);
            self.tables = self.query.tables(&self.window);
            (self.last, self.arrived) = (now, Instant::now());
        }
    }

    /// Why the figures are old, if they are.
    pub fn trouble(&self) -> Option<String> {
        let age = self.arrived.elapsed().as_secs_f64();
        let due = self.last.sample.interval + self.pause.as_secs_f64() + 3.0;
        let cause = self.failure.as_deref().or((age > due).then_some("the daemon is silent"))?;
        Some(format!("No sample for {}, still trying: {cause}", format::duration(age)))
    }

    /// What a restart has hidden, until Esc is pressed.
    pub fn restart(&self) -> Option<String> {
        let age = self.restarted?.elapsed();
        let fact = format!("The daemon restarted {} ago", format::duration(age.as_secs_f64()));
        if self.left_stuck.is_empty() {
            return (age < RESTART_SHOWN)
                .then(|| format!("{fact}, and sees no call that began before."));
        }
        let mounts = format::some_of(self.left_stuck.iter().map(String::as_str));
        Some(format!("{fact}. Calls that it cannot see may still hang on {mounts}"))
    }

    pub fn cursor(&self) -> usize {
        let is_chosen = |row: &Row| Some(&row.subject) == self.chosen.as_ref();
        self.tables[self.focus].iter().position(is_chosen).unwrap_or(0)
    }

    pub fn press(&mut self, key: Key) -> Flow {
        match (&mut self.mode, key) {
            (_, Key::Ctrl('c'))
            | (Mode::Tables | Mode::Opened(_) | Mode::Files(_), Key::Char('q')) => {
                return Flow::Quit;
            }
            (Mode::Typing | Mode::Opened(_) | Mode::Files(_), Key::Char('\n'))
            | (Mode::Opened(_) | Mode::Files(_), Key::Esc) => {
                self.mode = Mode::Tables;
            }
            (Mode::Opened(opened), Key::Char('t')) => opened.recent ^= true,
            (Mode::Opened(opened), Key::Char('f')) => {
                let workload = opened.subject.workload.clone();
                self.open_files(workload);
            }
            (Mode::Opened(Opened { scroll, .. }) | Mode::Files(Files { scroll, .. }), key) => {
                *scroll = scroll.saturating_add_signed(lines(key).unwrap_or(0));
            }
            (Mode::Tables, Key::Esc)
                if self.query.filter.is_empty() && self.restarted.is_some() =>
            {
                (self.restarted, self.left_stuck) = Default::default();
            }
            (_, Key::Esc) => {
                self.mode = Mode::Tables;
                self.ask(|query| query.filter.clear());
            }
            (Mode::Typing, Key::Backspace | Key::Ctrl('h')) => self.ask(|it| _ = it.filter.pop()),
            (Mode::Typing, Key::Char(typed)) => self.ask(|query| query.filter.push(typed)),
            (Mode::Typing, _) => {}
            (Mode::Tables, key) => self.press_in_tables(key),
        }
        Flow::Continue
    }

    fn press_in_tables(&mut self, key: Key) {
        let rows = &self.tables[self.focus];
        match key {
            Key::Char('/') => self.mode = Mode::Typing,
            Key::Char('\t') | Key::BackTab => self.focus = MOUNTS + SERIES - self.focus,
            Key::Left | Key::Char('<') => self.ask(|query| query.sort = query.sort.moved(-1)),
            Key::Right | Key::Char('>') => self.ask(|query| query.sort = query.sort.moved(1)),
            Key::Char('r') => self.ask(|query| query.reversed ^= true),
            Key::Char('f') => {
                self.open_files(rows.get(self.cursor()).and_then(|it| it.subject.workload.clone()));
            }
            Key::Char('\n') => {
                if let Some(Row { subject, .. }) = rows.get(self.cursor()) {
                    let subject = subject.clone();
                    self.mode = Mode::Opened(Opened { subject, recent: false, scroll: 0 });
                }
            }
            key => {
                if let Some(lines) = lines(key) {
                    let row = rows.get(self.cursor().saturating_add_signed(lines)).or(rows.last());
                    self.chosen = row.map(|row| row.subject.clone());
                }
            }
        }
    }

    /// A mount's row has no workload, and so no files.
    fn open_files(&mut self, workload: Option<Arc<Workload>>) {
        if let Some(workload) = workload {
            self.mode = Mode::Files(Files::of(workload));
        }
    }

    /// The workload whose files are shown.
    pub fn wants_files_of(&self) -> Option<Arc<Workload>> {
        let Mode::Files(files) = &self.mode else { return None };
        Some(Arc::clone(&files.workload))
    }

    pub fn update_files(&mut self, of: &Workload, answer: anyhow::Result<BusiestFiles>) {
        match &mut self.mode {
            Mode::Files(files) if *files.workload == *of => files.update(answer),
            _ => {}
        }
    }

    /// Changes the query, and goes back to the first row.
    fn ask(&mut self, change: impl FnOnce(&mut Query)) {
        change(&mut self.query);
        (self.tables, self.chosen) = (self.query.tables(&self.window), None);
    }
}

/// How far down a key moves.
fn lines(key: Key) -> Option<isize> {
    Some(match key {
        Key::Up | Key::Char('k') => -1,
        Key::Down | Key::Char('j') => 1,
        Key::PageUp => -PAGE_LINES,
        Key::PageDown => PAGE_LINES,
        Key::Home | Key::Char('g') => isize::MIN,
        Key::End | Key::Char('G') => isize::MAX,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{super::query::Sort, *};

    fn reading(started: u32, pending: Value) -> Reading {
        let mount = json!({"path": "/nfs", "fstype": "nfs"});
        let series = json!({"id": 1, "workload": Workload::plain("/a"), "mount": mount, "ops": {}, "pending": pending});
        let sample = json!({"sequence": 1, "time": 9, "started": started, "interval": 1, "elapsed": 1, "series": [series]});
        serde_json::from_value(sample).unwrap()
    }

    #[test]
    fn a_call_that_was_stuck_at_a_restart_is_told_of_until_esc() {
        let query = Query { sort: Sort::Ops, reversed: false, filter: "".into(), mounts: vec![] };
        let mut state = State::new(reading(1, json!({"read": 30})), Duration::ZERO, query);
        assert_eq!(state.restart(), None);
        for started in [2, 3] {
            state.update(Ok(reading(started, json!({}))));
            assert!(state.restart().unwrap().ends_with("may still hang on /nfs"));
        }
        state.press(Key::Esc);
        assert_eq!(state.restart(), None);
    }
}
