//! Draws the live view. ratatui would pass on some of what a terminal acts on, so names go through
//! `inert` first.

use profiler_records::text::{format, table::elide, terminal::inert};
use ratatui::{
    Frame,
    layout::{
        Constraint::{Fill, Length},
        Layout, Rect,
    },
    style::{Style, Stylize},
    text::{Line, Span},
    widgets::{Paragraph, Row, Table},
};

use super::{
    columns::{COLUMNS, Column},
    detail,
    query::Sort,
    rows::{MOUNT_NAMES, SERIES_NAMES},
    state::{MOUNTS, Mode, SERIES, State},
};

/// Figures give way until the names have this many columns.
const NAMES_WIDTH: u16 = 30;
/// A window with fewer lines shows only the table that has the cursor.
const BOTH_TABLES_HEIGHT: u16 = 9;
const RESTART_LINES: usize = 3;

pub fn everything(frame: &mut Frame, state: &mut State) {
    let restart = state.restart().map(inert).unwrap_or_default();
    // Wrapped by hand, to know its height.
    let restart = Vec::from_iter(restart.chars());
    let restart = restart.chunks(frame.area().width.max(1).into()).take(RESTART_LINES);
    let restart = Vec::from_iter(restart.map(|it| Line::from(String::from_iter(it)).yellow()));
    let heights = [Length(1), Length(restart.len() as u16), Fill(1), Length(1)];
    let [top, notice, body, bottom] = Layout::vertical(heights).areas(frame.area());
    frame.render_widget(status(state), top);
    frame.render_widget(Paragraph::new(restart), notice);
    frame.render_widget(help(state), bottom);
    if let Mode::Opened(opened) = &mut state.mode {
        let lines = detail::lines(opened, state.query.matching(&state.window), body.width);
        opened.scroll = opened.scroll.min(lines.len().saturating_sub(body.height.into()));
        frame.render_widget(Paragraph::new(lines[opened.scroll..].to_vec()), body);
    } else if let Mode::Files(files) = &mut state.mode {
        let [mut lines, rows] = files.lines(body.width);
        let room = usize::from(body.height).saturating_sub(lines.len());
        files.scroll = files.scroll.min(rows.len().saturating_sub(room));
        lines.extend(rows.into_iter().skip(files.scroll));
        frame.render_widget(Paragraph::new(lines), body);
    } else if state.tables[SERIES].is_empty() {
        let text = match &*state.query.filter {
            "" if !state.query.mounts.is_empty() => {
                "No I/O has been counted on the mounts of --mount."
            }
            "" => "No I/O has been counted yet. `iolens check` shows what is watched.",
            _ => "Nothing matches the filter. Esc clears it.",
        };
        frame.render_widget(Paragraph::new(vec![Line::default(), text.into()]), body);
    } else if body.height < BOTH_TABLES_HEIGHT {
        table(frame, state, state.focus, body);
    } else {
        let height = (state.tables[MOUNTS].len() + 1).min(usize::from(body.height) / 3) as u16;
        let [mounts, series] = Layout::vertical([Length(height), Fill(1)]).spacing(1).areas(body);
        table(frame, state, MOUNTS, mounts);
        table(frame, state, SERIES, series);
    }
}

fn status(state: &State) -> Line<'static> {
    if let Some(trouble) = state.trouble() {
        return Line::from(inert(trouble)).red().bold();
    }
    let mut parts = vec!["iolens top".bold()];
    let stuck = state.tables[SERIES].iter().filter_map(|row| row.pending);
    if let Some(oldest) = stuck.clone().reduce(f64::max) {
        let text = format!("  {} stuck, for up to {}", stuck.count(), format::duration(oldest));
        parts.push(text.red().bold());
    }
    let waiting = state.tables[SERIES].iter().filter(|row| row.lock_wait.is_some()).count();
    if waiting > 0 {
        parts.push(format!("  {waiting} waiting for a lock").yellow());
    }
    parts.push(match state.window.seconds {
        0.0 => "  measuring…".into(),
        seconds => format!("  last {}", format::duration(seconds)).into(),
    });
    let reversed = if state.query.reversed { ", reversed" } else { "" };
    parts.push(format!("  by {}{reversed}", state.query.sort.name()).into());
    if !state.query.filter.is_empty() {
        parts.push(format!("  filter: {}", inert(&state.query.filter)).yellow());
    }
    parts.into()
}

fn help(state: &State) -> Line<'static> {
    let keys: &[_] = match &state.mode {
        Mode::Tables => &[
            ("q", "quit"),
            ("Enter", "histograms"),
            ("f", "files"),
            ("/", "filter"),
            ("←→", "sort"),
            ("r", "reverse"),
            ("Tab", "other table"),
        ],
        Mode::Typing => &[("Enter", "keep"), ("Esc", "clear")],
        Mode::Opened(_) => {
            &[("q", "quit"), ("Esc", "back"), ("↑↓", "scroll"), ("t", "total or recent")]
        }
        Mode::Files(_) => &[("q", "quit"), ("Esc", "back"), ("↑↓", "scroll")],
    };
    let prompt = matches!(state.mode, Mode::Typing)
        .then(|| format!("/{}█  ", inert(&state.query.filter)).yellow());
    let keys = keys.iter().flat_map(|&(key, job)| [key.cyan().bold(), format!(" {job}  ").into()]);
    prompt.into_iter().chain(keys).collect()
}

fn table(frame: &mut Frame, state: &mut State, which: usize, area: Rect) {
    let (sort, seconds) = (state.query.sort, state.window.seconds);
    let gap = if area.width >= 110 { 2 } else { 1 };
    let (columns, room) = fitting(area.width, gap, sort);
    let (headings, first) = match which {
        MOUNTS => (MOUNT_NAMES, room - (room / 3).min(12)),
        _ => (SERIES_NAMES, room - room * 2 / 5),
    };
    let names = [first, room - first];

    let heading = |text: &'static str, decides| match decides {
        true => Line::from(Span::from(text).cyan().underlined()),
        false => Line::from(text),
    };
    let figures = columns.iter().map(|it| heading(it.heading, it.decides(sort)).right_aligned());
    let header = headings.into_iter().map(|text| heading(text, sort == Sort::Name)).chain(figures);
    let rows = state.tables[which].iter().map(|row| {
        let names = row.names().into_iter().zip(names);
        let names = names.map(|(name, width)| Line::from(elide(&inert(name), width.into())));
        let figures = columns.iter().map(|it| Line::from(it.text(row, seconds)).right_aligned());
        let cells = Row::new(names.chain(figures));
        match row.pending {
            Some(_) => cells.red(),
            None if row.lock_wait.is_some() => cells.yellow(),
            None if row.is_idle() => cells.dim(),
            None => cells,
        }
    });
    let table = Table::new(rows, names.into_iter().chain(columns.iter().map(|it| it.width)))
        .header(Row::new(header).bold())
        .column_spacing(gap)
        .row_highlight_style(Style::new().reversed());
    let cursor = (state.focus == which).then(|| state.cursor());
    state.scrolling[which].select(cursor);
    frame.render_stateful_widget(table, area, &mut state.scrolling[which]);
}

/// The figures that fit in `width`, always with those that are sorted by, and the names' room.
fn fitting(width: u16, gap: u16, sort: Sort) -> (Vec<&'static Column>, u16) {
    let mut columns: Vec<_> = COLUMNS.iter().collect();
    loop {
        let room = width.saturating_sub(columns.iter().map(|it| it.width + gap).sum::<u16>() + gap);
        match columns.iter().filter(|it| !it.decides(sort)).map(|it| it.worth).min() {
            Some(least) if room < NAMES_WIDTH => columns.retain(|it| it.worth != least),
            _ => return (columns, room),
        }
    }
}
