//! What a person is shown, whether as text or as a page. Every string in it may be a user's, and
//! is made inert as it is written.

use std::fmt;

use crate::{
    counts::{Histogram, quantile::Scale},
    text::{
        format::percent,
        table::{Align, Table},
        terminal::inert,
    },
};

const TEXT_WIDTH: usize = 100;
const SKETCH_COLUMNS: usize = 60;

pub struct Document {
    pub title: String,
    /// What is known to be missing. It is said before anything else.
    pub lacks: Vec<String>,
    /// Each a label and its value.
    pub facts: Vec<(&'static str, String)>,
    pub sections: Vec<Section>,
}

pub struct Section {
    pub title: &'static str,
    /// What the reader must know to read it.
    pub note: String,
    pub body: Body,
}

pub enum Body {
    Notices(Vec<Notice>),
    Table {
        columns: Vec<(String, Align)>,
        rows: Vec<Vec<Entry>>,
    },
    /// On a page, the script draws these. Text has the table in their place.
    Charts {
        data: serde_json::Value,
        sketch: Table,
    },
}

pub struct Notice {
    pub title: String,
    pub paragraphs: Vec<String>,
}

pub enum Entry {
    Text(String),
    /// From 0 to 1. A page draws a bar behind it.
    Share(f64),
    /// Only a page shows these, and their columns.
    Bars(Scale, Box<Histogram>),
}

impl Section {
    /// A heading that begins with `<` is of a column of names, which is set to the left.
    pub fn table(
        title: &'static str,
        note: &str,
        headings: &[&str],
        rows: Vec<Vec<Entry>>,
    ) -> Self {
        let column = |heading: &&str| match heading.strip_prefix('<') {
            Some(heading) => (heading.into(), Align::Left),
            None => ((*heading).into(), Align::Right),
        };
        let body = Body::Table { columns: headings.iter().map(column).collect(), rows };
        Self { title, note: note.into(), body }
    }

    pub fn is_empty(&self) -> bool {
        matches!(&self.body, Body::Table { rows, .. } if rows.is_empty())
    }
}

impl<T: Into<String>> From<T> for Entry {
    fn from(text: T) -> Self {
        Self::Text(text.into())
    }
}

impl Entry {
    fn text(&self) -> Option<String> {
        match self {
            Self::Text(text) => Some(text.clone()),
            Self::Share(share) => Some(percent(*share)),
            Self::Bars(..) => None,
        }
    }
}

impl fmt::Display for Document {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}", inert(&self.title))?;
        if !self.lacks.is_empty() {
            writeln!(out, "INCOMPLETE")?;
            self.lacks.iter().try_for_each(|lack| writeln!(out, "* {}", inert(lack)))?;
            writeln!(out)?;
        }
        let width = self.facts.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
        for (label, value) in &self.facts {
            writeln!(out, "  {label:width$}  {}", inert(value))?;
        }
        for section in self.sections.iter().filter(|section| !section.is_empty()) {
            writeln!(out, "\n{}", section.title.to_uppercase())?;
            match &section.body {
                Body::Notices(notices) => {
                    for Notice { title, paragraphs } in notices {
                        writeln!(out, "* {}", inert(title))?;
                        paragraphs.iter().try_for_each(|text| wrap(out, "  ", text))?;
                    }
                }
                Body::Table { columns, rows } => {
                    let shown =
                        columns.iter().zip(&rows[0]).filter(|(_, cell)| cell.text().is_some());
                    let mut table =
                        Table::new(shown.map(|((heading, align), _)| (&**heading, *align)));
                    rows.iter().for_each(|row| table.push(row.iter().filter_map(Entry::text)));
                    write!(out, "{table}")?;
                }
                Body::Charts { sketch, .. } => write!(out, "{sketch}")?,
            }
            wrap(out, "", &section.note)?;
        }
        Ok(())
    }
}

pub fn peak(values: &[Option<f64>]) -> Option<f64> {
    values.iter().flatten().copied().reduce(f64::max)
}

/// The values as bars of text.
pub fn sparkline(line: &[Option<f64>], highest: f64) -> String {
    const BARS: [char; 9] = ['.', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let bar = |value: f64| BARS[((value / highest * 8.0).ceil() as usize).min(8)];
    line.chunks(line.len().div_ceil(SKETCH_COLUMNS).max(1))
        .map(|part| peak(part).map_or(' ', bar))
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
