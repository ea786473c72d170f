//! A document as one page that needs no other file and no network.

use std::fmt::{self, Write};

use super::document::{Body, Document, Entry, Notice, Section};
use crate::{
    assets::{UPLOT_CSS, UPLOT_JS, UPLOT_LICENSE},
    counts::{Histogram, quantile::Scale},
    text::{
        format::{bytes, duration, percent},
        table::Align,
        terminal::inert,
    },
};

const FRAME: &str = include_str!("page.html");

pub fn render(document: &Document) -> Result<String, fmt::Error> {
    let mut main = format!("<h1>{}</h1>\n", text(&document.title));
    if !document.lacks.is_empty() {
        main += "<aside id=\"incomplete\"><h2>Incomplete</h2><ul>";
        document.lacks.iter().try_for_each(|lack| write!(main, "<li>{}</li>", text(lack)))?;
        main += "</ul></aside>\n";
    }
    main += "<dl>";
    for (label, value) in &document.facts {
        write!(main, "<dt>{label}</dt><dd>{}</dd>", text(value))?;
    }
    main += "</dl>\n";
    for own in document.sections.iter().filter(|section| !section.is_empty()) {
        section(&mut main, own)?;
    }
    let style = [UPLOT_CSS, include_str!("style.css")].join("\n");
    let library = format!("/*\n{UPLOT_LICENSE}*/\n{UPLOT_JS}");
    // Only these two scripts can run, whatever else should find its way into the page.
    let nonce = format!("{:016x}", getrandom::u64().map_err(|_| fmt::Error)?);
    // In one pass, so that a user's text is never searched for a slot.
    let fill = |(at, piece): (usize, &str)| match (at % 2, piece) {
        (0, _) => piece.into(),
        (_, "title") => text(&document.title),
        (_, "nonce") => nonce.clone(),
        (_, "style") => style.clone(),
        (_, "library") => library.clone(),
        (_, "script") => include_str!("charts.js").into(),
        _ => main.clone(),
    };
    Ok(FRAME.split("@@").enumerate().map(fill).collect())
}

/// For an element's content or a quoted attribute.
fn text(raw: &str) -> String {
    escaped(&inert(raw))
}

fn escaped(raw: &str) -> String {
    raw.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn section(out: &mut String, Section { title, note, body }: &Section) -> fmt::Result {
    let id = title.to_lowercase().replace(' ', "-");
    write!(out, "<section id=\"{id}\"><h2>{title}</h2>")?;
    match body {
        Body::Notices(notices) => {
            for Notice { title, paragraphs } in notices {
                write!(out, "<article><h3>{}</h3>", text(title))?;
                paragraphs.iter().try_for_each(|it| write!(out, "<p>{}</p>", text(it)))?;
                out.push_str("</article>");
            }
        }
        Body::Table { columns, rows } => table(out, columns, rows)?,
        Body::Charts { data, .. } => write!(
            out,
            "<div class=\"charts\" data-charts=\"{}\"></div>",
            escaped(&data.to_string())
        )?,
    }
    if !note.is_empty() {
        write!(out, "<p class=\"note\">{}</p>", text(note))?;
    }
    writeln!(out, "</section>")
}

fn table(out: &mut String, columns: &[(String, Align)], rows: &[Vec<Entry>]) -> fmt::Result {
    let class = |align: &Align| if matches!(align, Align::Left) { " class=\"name\"" } else { "" };
    out.push_str("<div class=\"wide\"><table><thead><tr>");
    for (heading, align) in columns {
        write!(out, "<th{}>{}</th>", class(align), text(heading))?;
    }
    out.push_str("</tr></thead><tbody>\n");
    for row in rows {
        out.push_str("<tr>");
        for (cell, (_, align)) in row.iter().zip(columns) {
            write!(out, "<td{}>", class(align))?;
            match cell {
                Entry::Text(own) => out.push_str(&text(own)),
                Entry::Share(share) => {
                    write!(out, "{} <meter value=\"{share:.4}\"></meter>", text(&percent(*share)))?
                }
                Entry::Bars(scale, histogram) => bars(out, *scale, histogram)?,
            }
            out.push_str("</td>");
        }
        out.push_str("</tr>\n");
    }
    write!(out, "</tbody></table></div>")
}

/// Every histogram of one scale has the same axis, so that rows can be compared.
fn bars(out: &mut String, scale: Scale, histogram: &Histogram) -> fmt::Result {
    let show = if scale == Scale::Size { bytes } else { duration };
    let highest = histogram.iter().copied().max().unwrap_or(0) as f64;
    out.push_str("<svg viewBox=\"0 0 32 10\" preserveAspectRatio=\"none\">");
    for (bucket, &calls) in histogram.iter().enumerate().filter(|&(_, &calls)| calls > 0) {
        let (range, height) = (scale.range(bucket), (10.0 * calls as f64 / highest).max(0.8));
        let end = if range.end.is_finite() { show(range.end) } else { "more".into() };
        write!(
            out,
            "<rect x=\"{bucket}\" y=\"{:.1}\" width=\".9\" height=\"{height:.1}\">",
            10.0 - height
        )?;
        write!(out, "<title>{} to {end}: {calls}</title></rect>", show(range.start))?;
    }
    write!(out, "</svg>")
}
