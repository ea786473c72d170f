//! A document as text.

use std::fmt;

use super::{Body, Document, Entry, Grid, Medium, Notice, Ranking, Section};
use crate::text::{
    table::{Align, Table},
    terminal::inert,
};

const TEXT_WIDTH: usize = 100;
const SKETCH_COLUMNS: usize = 60;

impl fmt::Display for Document {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        // Unbroken, so that `head -1` gives all of it.
        if !self.verdict.is_empty() {
            writeln!(out, "{}\n", inert(&self.verdict))?;
        }
        writeln!(out, "{}", inert(&self.title))?;
        if !self.lacks.is_empty() {
            writeln!(out, "INCOMPLETE")?;
            self.lacks.iter().try_for_each(|lack| writeln!(out, "* {}", inert(lack)))?;
            writeln!(out)?;
        }
        let (leading, others) = self.parts();
        leading.iter().try_for_each(|it| section(out, it))?;
        if !self.facts.is_empty() && !leading.is_empty() {
            writeln!(out)?;
        }
        let width = self.facts.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
        for (label, value) in &self.facts {
            writeln!(out, "  {label:width$}  {}", inert(value))?;
        }
        others.iter().try_for_each(|it| section(out, it))
    }
}

fn section(out: &mut fmt::Formatter, section: &Section) -> fmt::Result {
    if !section.is_in(Medium::Text) {
        return Ok(());
    }
    writeln!(out, "\n{}", section.title.to_uppercase())?;
    match &section.body {
        Body::Notices(notices) => {
            for Notice { title, stake, paragraphs, .. } in notices {
                let colon = if stake.is_empty() { "" } else { ": " };
                writeln!(out, "* {}{colon}{}", inert(title), inert(stake))?;
                paragraphs.iter().try_for_each(|text| wrap(out, "  ", text))?;
            }
        }
        Body::Rankings(all) => rankings(out, all)?,
        Body::Table(grid) => table(out, grid)?,
        Body::Charts { sketch, .. } => write!(out, "{sketch}")?,
    }
    wrap(out, "", &section.note)
}

fn rankings(out: &mut fmt::Formatter, all: &[Ranking]) -> fmt::Result {
    let mut table = Table::new([("", Align::Left), ("Time", Align::Right), ("First", Align::Left)]);
    for Ranking { title, beside, leaders } in all {
        let beside = if beside.is_empty() { String::new() } else { format!("  ({beside})") };
        if let Some((link, figure, _)) = leaders.first() {
            table.push([(*title).into(), figure.clone(), format!("{}{beside}", link.label)]);
        }
    }
    write!(out, "{table}")
}

fn table(out: &mut fmt::Formatter, grid: &Grid) -> fmt::Result {
    let shown =
        grid.columns.iter().zip(&grid.rows[0].cells).filter(|(_, cell)| cell.text().is_some());
    let mut table = Table::new(shown.map(|((heading, align), _)| (&**heading, *align)));
    for row in grid.rows_in(Medium::Text) {
        let indent = |at| "  ".repeat(if at == grid.name { row.depth } else { 0 });
        let cell = |(at, cell): (_, &Entry)| Some(indent(at) + &cell.text()?);
        table.push(row.cells.iter().enumerate().filter_map(cell));
    }
    write!(out, "{table}")?;
    // A row that only text has stands for those that it lacks.
    let only_in = |medium| grid.rows.iter().filter(|row| row.only_in == Some(medium)).count();
    match only_in(Medium::Page) + grid.left_out {
        more if more > 0 && only_in(Medium::Text) == 0 => {
            writeln!(out, "--json has {more} more.")
        }
        _ => Ok(()),
    }
}

/// The values as bars of text.
pub fn sparkline(line: &[Option<f64>], highest: f64) -> String {
    const BARS: [char; 9] = ['.', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let bar = |value: f64| BARS[((value / highest * 8.0).ceil() as usize).min(8)];
    line.chunks(line.len().div_ceil(SKETCH_COLUMNS).max(1))
        .map(|part| part.iter().flatten().copied().reduce(f64::max).map_or(' ', bar))
        .collect()
}

fn wrap(out: &mut fmt::Formatter, indent: &str, text: &str) -> fmt::Result {
    let mut lines = Vec::<String>::new();
    for word in inert(text).split(' ').filter(|_| !text.is_empty()) {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < TEXT_WIDTH => line.extend([" ", word]),
            _ => lines.push(format!("{indent}{word}")),
        }
    }
    lines.iter().try_for_each(|line| writeln!(out, "{line}"))
}
