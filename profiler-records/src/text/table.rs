//! Plain tables, whose cells may hold other people's text.

use std::fmt;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::text::terminal::inert;

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Right,
}

/// Displays as a line of headings and a line for each row. Nothing is cut off.
pub struct Table {
    aligns: Vec<Align>,
    lines: Vec<Vec<String>>,
}

impl Table {
    pub fn new<'a>(columns: impl IntoIterator<Item = (&'a str, Align)>) -> Self {
        let (headings, aligns) = columns.into_iter().map(|(it, align)| (inert(it), align)).unzip();
        Self { aligns, lines: vec![headings] }
    }

    pub fn is_empty(&self) -> bool {
        self.lines.len() == 1
    }

    /// The cells are made inert here.
    pub fn push(&mut self, cells: impl IntoIterator<Item = String>) {
        self.lines.push(cells.into_iter().map(inert).collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let widest = |column| {
            let cells = self.lines.iter().filter_map(|line| line.get(column));
            cells.map(|cell: &String| cell.width()).max().unwrap_or(0)
        };
        let widths: Vec<_> = (0..self.aligns.len()).map(widest).collect();
        for line in &self.lines {
            let cells = line.iter().zip(&self.aligns).zip(&widths).map(|((cell, align), width)| {
                let padding = " ".repeat(width - cell.width());
                match align {
                    Align::Left => format!("{cell}{padding}"),
                    Align::Right => format!("{padding}{cell}"),
                }
            });
            writeln!(out, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }
}

/// `text` in at most `width` columns. The middle goes, since names differ most at their ends.
pub fn elide(text: &str, width: usize) -> String {
    fn take(chars: impl Iterator<Item = char>, room: usize) -> Vec<char> {
        let within = |left: &mut usize, it: char| {
            *left = left.checked_sub(it.width().unwrap_or(0))?;
            Some(it)
        };
        chars.scan(room, within).collect()
    }
    match width.checked_sub(1) {
        _ if text.width() <= width => text.into(),
        None => String::new(),
        Some(room) => {
            let (head, tail) =
                (take(text.chars(), room / 2), take(text.chars().rev(), room - room / 2));
            head.into_iter().chain(['…']).chain(tail.into_iter().rev()).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_around_wide_and_hostile_text() {
        let mut table = Table::new([("NAME", Align::Left), ("N", Align::Right)]);
        table.push(["実験".into(), "100".into()]);
        table.push(["a\n\x1b".into(), "2".into()]);
        assert_eq!(table.to_string(), "NAME         N\n実験       100\na\\n\\u{1b}    2\n");
    }

    #[test]
    fn eliding_keeps_both_ends_within_the_width() {
        assert_eq!(
            [0, 1, 6, 8].map(|width| elide("/a/b/cde", width)),
            ["", "…", "/a…cde", "/a/b/cde"]
        );
        assert_eq!(elide("実験実験", 6), "実…験");
    }
}
