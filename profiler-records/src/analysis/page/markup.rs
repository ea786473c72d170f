//! Text and links as HTML.

use std::collections::HashMap;

use crate::{
    analysis::document::{Body, Document, Link, Medium, Stretch},
    text::terminal::inert,
};

/// For an element's content or a quoted attribute.
pub fn text(raw: &str) -> String {
    escaped(&inert(raw))
}

pub fn escaped(raw: &str) -> String {
    raw.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// That of the section with this title. A row's is this, a dash and its place on the page.
pub fn id(title: &str) -> String {
    title.to_lowercase().replace(|it: char| !it.is_ascii_alphanumeric(), "-")
}

/// `label` is HTML.
pub fn to_timeline([from_us, to_us]: Stretch, label: &str) -> String {
    format!("<a href=\"#over-time\" data-stretch=\"{from_us} {to_us}\">{label}</a>")
}

/// The places of the rows that have keys. Ids are made of those, and never of a user's text.
pub struct Anchors<'a>(HashMap<(&'a str, &'a str), usize>);

impl<'a> Anchors<'a> {
    pub fn of(document: &'a Document) -> Self {
        let mut places = HashMap::new();
        for section in &document.sections {
            let Body::Table(grid) = &section.body else { continue };
            for (at, row) in grid.rows_in(Medium::Page).enumerate() {
                if let Some(key) = &row.key {
                    places.entry((section.title, &**key)).or_insert(at);
                }
            }
        }
        Self(places)
    }

    /// None if the page lacks its row.
    pub fn link(&self, Link { label, section, key }: &Link) -> Option<String> {
        let at = self.0.get(&(*section, &**key))?;
        Some(format!("<a href=\"#{}-{at}\"><bdi>{}</bdi></a>", id(section), text(label)))
    }
}
