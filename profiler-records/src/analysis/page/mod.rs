//! A document as one page that needs no other file and no network.

mod markup;
mod table;

use std::fmt::{self, Write};

use self::markup::{Anchors, escaped, id, text, to_timeline};
use super::document::{Body, Document, Medium, Notice, Ranking, Section};

const FRAME: &str = include_str!("page.html");
/// Each imports only from those before it. No two may use one name at their top level.
const MODULES: [&str; 9] = [
    include_str!("dom.js"),
    include_str!("format.js"),
    include_str!("table.js"),
    include_str!("view.js"),
    include_str!("steering.js"),
    include_str!("frame.js"),
    include_str!("chart.js"),
    include_str!("lanes.js"),
    include_str!("main.js"),
];
/// Further notices are folded.
const NOTICES_OPEN: usize = 4;

/// A document's page in pieces, for a frame of another's.
pub struct Parts {
    /// These two are HTML.
    pub title: String,
    pub main: String,
    pub script: String,
}

pub const STYLE: &str = include_str!("style.css");

pub fn parts(document: &Document) -> Result<Parts, fmt::Error> {
    let lines = MODULES.iter().flat_map(|module| module.split_inclusive('\n'));
    let script = String::from_iter(lines.filter(|line| !line.starts_with("import ")));
    Ok(Parts { title: text(&document.title), main: main(document)?, script })
}

/// Only the script that has it can run, whatever else should find its way into a page.
pub fn nonce() -> Result<String, fmt::Error> {
    Ok(format!("{:016x}", getrandom::u64().map_err(|_| fmt::Error)?))
}

pub fn render(document: &Document) -> Result<String, fmt::Error> {
    let (Parts { title, main, script }, nonce) = (parts(document)?, nonce()?);
    // In one pass, so that a user's text is never searched for a slot.
    let fill = |(at, piece): (usize, &str)| match (at % 2, piece) {
        (0, _) => piece.into(),
        (_, "title") => title.clone(),
        (_, "nonce") => nonce.clone(),
        (_, "style") => STYLE.into(),
        (_, "script") => script.clone(),
        _ => main.clone(),
    };
    Ok(FRAME.split("@@").enumerate().map(fill).collect())
}

fn main(document: &Document) -> Result<String, fmt::Error> {
    let (anchors, (leading, others)) = (Anchors::of(document), document.parts());
    let mut out = format!("<h1>{}</h1>\n", text(&document.title));
    if !document.lacks.is_empty() {
        out += "<aside id=\"incomplete\"><h2>Incomplete</h2><ul>";
        document.lacks.iter().try_for_each(|lack| write!(out, "<li>{}</li>", text(lack)))?;
        out += "</ul></aside>\n";
    }
    if !document.verdict.is_empty() {
        writeln!(out, "<p id=\"verdict\">{}</p>", text(&document.verdict))?;
    }
    out += "<nav aria-label=\"Sections\">";
    for Section { title, .. } in others.iter().filter(|it| it.is_in(Medium::Page)) {
        write!(out, "<a href=\"#{}\">{title}</a>", id(title))?;
    }
    out += "</nav>\n<div class=\"lead\">";
    leading.iter().try_for_each(|it| section(&mut out, it, &anchors))?;
    if !document.facts.is_empty() {
        out += "<dl>";
        for (label, value) in &document.facts {
            write!(out, "<dt>{label}</dt><dd>{}</dd>", text(value))?;
        }
        out += "</dl>";
    }
    out += "</div>\n";
    others.iter().try_for_each(|it| section(&mut out, it, &anchors))?;
    Ok(out)
}

fn section(out: &mut String, section: &Section, anchors: &Anchors) -> fmt::Result {
    let Section { title, note, body } = section;
    if !section.is_in(Medium::Page) {
        return Ok(());
    }
    write!(out, "<section id=\"{}\"><details open><summary><h2>{title}</h2></summary>", id(title))?;
    match body {
        Body::Notices(all) => {
            let last_urgent = all.iter().rposition(|it| it.is_urgent).map_or(0, |at| at + 1);
            let (first, others) = all.split_at(all.len().min(NOTICES_OPEN).max(last_urgent));
            first.iter().try_for_each(|it| notice(out, it, anchors))?;
            if !others.is_empty() {
                write!(out, "<details class=\"more\"><summary>{} more</summary>", others.len())?;
                others.iter().try_for_each(|it| notice(out, it, anchors))?;
                out.push_str("</details>");
            }
        }
        Body::Rankings(all) => {
            out.push_str("<div class=\"rankings\">");
            all.iter().try_for_each(|it| ranking(out, it, anchors))?;
            out.push_str("</div>");
        }
        Body::Table(grid) => table::write(out, title, grid)?,
        Body::Charts { data, .. } => write!(
            out,
            "<div class=\"charts\" data-charts=\"{}\"></div>",
            escaped(&data.to_string())
        )?,
    }
    if !note.is_empty() {
        write!(out, "<p class=\"note\">{}</p>", text(note))?;
    }
    writeln!(out, "</details></section>")
}

fn notice(out: &mut String, notice: &Notice, anchors: &Anchors) -> fmt::Result {
    let Notice { title, stake, paragraphs, links, stretch, .. } = notice;
    write!(out, "<article><header><h3>{}</h3><b>{}</b></header>", text(title), text(stake))?;
    paragraphs.iter().try_for_each(|it| write!(out, "<p>{}</p>", text(it)))?;
    let timeline = stretch.map(|it| to_timeline(it, "timeline"));
    let links = String::from_iter(links.iter().filter_map(|it| anchors.link(it)).chain(timeline));
    write!(out, "<footer>{links}</footer></article>")
}

fn ranking(out: &mut String, ranking: &Ranking, anchors: &Anchors) -> fmt::Result {
    let Ranking { title, beside, leaders } = ranking;
    write!(out, "<div><h3>{title} <small>{}</small></h3><ol>", text(beside))?;
    for (link, figure, share) in leaders {
        let name = anchors
            .link(link)
            .unwrap_or_else(|| format!("<a><bdi>{}</bdi></a>", text(&link.label)));
        write!(out, "<li style=\"--share:{share:.3}\">{name}<span>{}</span></li>", text(figure))?;
    }
    write!(out, "</ol></div>")
}
