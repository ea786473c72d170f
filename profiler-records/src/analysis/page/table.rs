//! A table as HTML. `table.js` makes it sort, filter and fold.

use std::fmt::{self, Write};

use super::markup::{id, text, to_timeline};
use crate::{
    analysis::document::{Entry, Grid, Medium},
    counts::{Histogram, quantile::Scale},
    text::{
        format::{bytes, duration, percent},
        table::Align,
    },
};

pub fn write(out: &mut String, title: &str, grid: &Grid) -> fmt::Result {
    let others = || (0..grid.columns.len()).filter(|&at| at != grid.name);
    let class = |at: usize| match (&grid.rows[0].cells[at], grid.columns[at].1) {
        (Entry::Bars(..), _) => " class=\"bars\"",
        (_, Align::Left) => " class=\"name\"",
        (_, Align::Right) => "",
    };
    write!(out, "<div class=\"wide\"><table aria-label=\"{title}\"><thead><tr>")?;
    for at in [grid.name].into_iter().chain(others()) {
        let heading = &*grid.columns[at].0;
        let sort = if grid.sorted_by == Some(heading) { " aria-sort=\"descending\"" } else { "" };
        write!(out, "<th{}{sort}>{}</th>", class(at), text(heading))?;
    }
    out.push_str("</tr></thead><tbody>\n");
    // The names of the rows that the next may be a part of.
    let (mut above, mut has_foot, id) = (Vec::<String>::new(), false, id(title));
    for (place, row) in grid.rows_in(Medium::Page).enumerate() {
        if row.is_foot && !std::mem::replace(&mut has_foot, true) {
            out.push_str("</tbody><tfoot>");
        }
        // Text leaves out a name that the row before has too, but here the rows change places.
        let name = row.cells[grid.name].text().filter(|name| !name.is_empty());
        let name = name.or(above.last().cloned()).unwrap_or_default();
        above.truncate(row.depth);
        let own = above.last().and_then(|it| name.strip_prefix(it)?.strip_prefix('/'));
        let own = text(own.unwrap_or(&name));
        let own = match &row.cells[grid.name] {
            Entry::Link { label, url } => link(label, url),
            _ => own,
        };
        let own = row.stretch.map(|it| to_timeline(it, &own)).unwrap_or(own);
        write!(out, "<tr id=\"{id}-{place}\"")?;
        if row.depth > 0 {
            write!(out, " style=\"--depth:{}\"", row.depth)?;
        }
        write!(out, "><td class=\"name\">{own}</td>")?;
        above.push(name);
        for at in others() {
            write!(out, "<td{}>", class(at))?;
            cell(out, &row.cells[at])?;
            out.push_str("</td>");
        }
        out.push_str("</tr>\n");
    }
    write!(out, "</{}></table></div>", if has_foot { "tfoot" } else { "tbody" })?;
    match grid.left_out {
        0 => Ok(()),
        more => write!(out, "<p class=\"note\">--json has {more} more.</p>"),
    }
}

fn link(label: &str, url: &str) -> String {
    format!("<a href=\"{}\"><bdi>{}</bdi></a>", text(url), text(label))
}

fn cell(out: &mut String, entry: &Entry) -> fmt::Result {
    match entry {
        Entry::Text(own) => out.write_str(&text(own)),
        Entry::Link { label, url } => out.write_str(&link(label, url)),
        Entry::Share(share) => {
            write!(out, "{}<i style=\"--share:{share:.6}\"></i>", text(&percent(*share)))
        }
        Entry::Bars(scale, histogram) => bars(out, *scale, histogram),
    }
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
