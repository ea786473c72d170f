//! What a person is shown, whether as text or as a page. Every string in it may be a user's, and
//! is made inert as it is written.

mod grid;
mod text;

pub use self::{
    grid::{Entry, Grid, Medium, Row},
    text::sparkline,
};
use crate::{
    record::Micros,
    text::table::{Align, Table},
};

#[derive(Default)]
pub struct Document {
    pub title: String,
    /// What is known to be missing. It is said before anything else.
    pub lacks: Vec<String>,
    /// The answer, in a sentence or two.
    pub verdict: String,
    /// Each a label and its value. They follow the notices and rankings that the sections begin with.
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
    Rankings(Vec<Ranking>),
    Table(Grid),
    /// On a page, the script draws these; `page/main.js` has their types. Text has the table in their place.
    Charts {
        data: serde_json::Value,
        sketch: Table,
    },
}

#[derive(Default)]
pub struct Notice {
    pub title: String,
    /// What is at stake, in a few words beside the title.
    pub stake: String,
    pub paragraphs: Vec<String>,
    /// A page never folds it away.
    pub is_urgent: bool,
    /// Only a page has these.
    pub links: Vec<Link>,
    pub stretch: Option<Stretch>,
}

/// The first few rows of a table by one figure. Text has only the very first.
pub struct Ranking {
    pub title: &'static str,
    /// What to set them against, such as the median.
    pub beside: String,
    /// Each with its figure, and the length of its bar from 0 to 1.
    pub leaders: Vec<(Link, String, f64)>,
}

/// To the first row that has this key, in the section that has this title.
pub struct Link {
    pub label: String,
    pub section: &'static str,
    pub key: String,
}

/// From one moment to another, counted from the start of the charts.
pub type Stretch = [Micros; 2];

impl Document {
    /// The sections that come before the facts, and the others.
    pub fn parts(&self) -> (&[Section], &[Section]) {
        let leads = |it: &&Section| matches!(it.body, Body::Notices(_) | Body::Rankings(_));
        self.sections.split_at(self.sections.iter().take_while(leads).count())
    }
}

impl Section {
    /// A heading that begins with `<` is of a column of names, which is set to the left.
    pub fn table(
        title: &'static str,
        note: &str,
        headings: &[&str],
        rows: Vec<Vec<Entry>>,
    ) -> Self {
        Self::of_rows(title, note, headings, rows.into_iter().map(Row::new).collect())
    }

    /// The same, for rows that nest or can be linked to.
    pub fn of_rows(title: &'static str, note: &str, headings: &[&str], rows: Vec<Row>) -> Self {
        let column = |heading: &&str| match heading.strip_prefix('<') {
            Some(heading) => (heading.into(), Align::Left),
            None => ((*heading).into(), Align::Right),
        };
        let grid = Grid { columns: headings.iter().map(column).collect(), rows, ..Grid::default() };
        Self { title, note: note.into(), body: Body::Table(grid) }
    }

    /// Changes its table, if it is one.
    pub fn with(mut self, change: impl FnOnce(&mut Grid)) -> Self {
        if let Body::Table(grid) = &mut self.body {
            change(grid);
        }
        self
    }

    pub fn is_in(&self, medium: Medium) -> bool {
        match &self.body {
            Body::Notices(all) => !all.is_empty() || !self.note.is_empty(),
            Body::Rankings(all) => !all.is_empty(),
            Body::Table(grid) => grid.rows_in(medium).next().is_some(),
            Body::Charts { data, sketch } => match medium {
                Medium::Text => !sketch.is_empty(),
                Medium::Page => !data.is_null(),
            },
        }
    }
}
