//! A document's table.

use super::Stretch;
use crate::{
    counts::{Histogram, quantile::Scale},
    text::{format::percent, table::Align},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Medium {
    Text,
    Page,
}

#[derive(Default)]
pub struct Grid {
    pub columns: Vec<(String, Align)>,
    pub rows: Vec<Row>,
    /// The column that says what a row is of. A page puts it first and keeps it in view.
    pub name: usize,
    /// The heading of the column whose greatest figure is first, if the rows are in such an order.
    pub sorted_by: Option<&'static str>,
    /// How many rows had no room even on a page.
    pub left_out: usize,
}

#[derive(Default)]
pub struct Row {
    pub cells: Vec<Entry>,
    /// It is a part of the last row before it that is less deep.
    pub depth: usize,
    /// What links know it by.
    pub key: Option<String>,
    pub stretch: Option<Stretch>,
    /// Decides which rows stay if there are too many. A part must not cost more than its whole.
    pub cost: f64,
    /// A sum or a rest, which is always shown, and last.
    pub is_foot: bool,
    pub only_in: Option<Medium>,
}

pub enum Entry {
    /// A page sorts a column of figures by the first that each cell shows, with its unit.
    Text(String),
    /// To another page of the portal.
    Link { label: String, url: String },
    /// From 0 to 1. A page draws a bar beside it.
    Share(f64),
    /// Only a page shows these, and their columns.
    Bars(Scale, Box<Histogram>),
}

impl Grid {
    pub fn rows_in(&self, medium: Medium) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(move |row| row.only_in.is_none_or(|only| only == medium))
    }

    /// Keeps this many of the costliest rows in text and on a page, in the order that they have.
    pub fn keep(&mut self, in_text: usize, on_page: usize) {
        let rows = &mut self.rows;
        let mut order = Vec::from_iter((0..rows.len()).filter(|&at| !rows[at].is_foot));
        order.sort_by(|&a, &b| rows[b].cost.total_cmp(&rows[a].cost));
        let mut stays = vec![true; rows.len()];
        for (place, &at) in order.iter().enumerate().skip(in_text) {
            (rows[at].only_in, stays[at]) = (Some(Medium::Page), place < on_page);
        }
        let mut stays = stays.into_iter();
        rows.retain(|_| stays.next() == Some(true));
        self.left_out += order.len().saturating_sub(on_page);
    }
}

impl Row {
    pub fn new(cells: Vec<Entry>) -> Self {
        Self { cells, ..Self::default() }
    }
}

impl<T: Into<String>> From<T> for Entry {
    fn from(text: T) -> Self {
        Self::Text(text.into())
    }
}

impl Entry {
    pub fn text(&self) -> Option<String> {
        match self {
            Self::Text(text) | Self::Link { label: text, .. } => Some(text.clone()),
            Self::Share(share) => Some(percent(*share)),
            Self::Bars(..) => None,
        }
    }
}
