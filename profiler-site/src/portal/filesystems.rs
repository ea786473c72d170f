//! For operators: the filesystems, each one over time, and each slow spell.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    rc::Rc,
};

use axum::{
    Extension,
    extract::{Query, State},
    http::StatusCode,
    response::Response,
};
use minijinja::{Value, context};
use profiler_net::client::escaped;
use profiler_records::{
    analysis::document::{Document, Entry, Row, Section},
    blame::{self, Blame, Ledger, Links, Spell, Tide, Who},
    record::{
        Micros, Mounted,
        load::{HOUR_US, Need},
    },
    text::{
        format::{bytes, count, duration, some_of},
        time::{local_span, seconds},
    },
};
use serde::Deserialize;

use super::{
    frame::Page,
    period::{self, Period},
};
use crate::{
    access::Viewer,
    failure::Failure,
    protocol::{page_of_filesystem, page_of_record},
    state::{Effort, Shared, Site},
    store::{MINUTE_US, Reader},
};

/// A chart has about so many steps at most.
const MOST_STEPS: Micros = 1500;
const LEAST_STEP_US: Micros = 2_000_000;
/// Up to this time, charts are made from the load itself, and are finer than a minute.
const LONGEST_FINE_US: Micros = 3 * HOUR_US;

#[derive(Deserialize)]
pub struct Name {
    name: String,
}

struct Portal;

impl Links for Portal {
    fn spell(&self, it: &Spell) -> String {
        format!("./spell?name={}&from={}&to={}", escaped(&it.filesystem), it.start_us, it.end_us)
    }

    fn report(&self, who: &Who) -> String {
        format!("./{}", page_of_record(who.kind, &who.job_id, &who.record))
    }
}

/// `make` gives the document, and what the template needs beside it.
async fn show(
    site: &Site,
    viewer: Viewer,
    period: Period,
    make: impl FnOnce(&Reader, &Range<Micros>) -> Result<(Document, Value), Failure> + Send + 'static,
) -> Result<Response, Failure> {
    if !viewer.is_operator {
        return Err(Failure::for_operators());
    }
    let (time, own) = (period.time(24)?, viewer.clone());
    if time.end - time.start > blame::LONGEST_US + HOUR_US {
        return Err(Failure::invalid("this page shows up to 31 days at once"));
    }
    let work = move |reader: Rc<Reader>| {
        let (document, content) = reader.at_once(|| Ok(make(&reader, &time)))??;
        Ok(Page::of(&document, 0, &own, content)?)
    };
    site.read(&viewer, Effort::Survey, work).await?.send(site)
}

fn link(name: &str, time: &Range<Micros>) -> String {
    format!("./{}&from={}&to={}", page_of_filesystem(name), time.start, time.end)
}

pub async fn all(
    State(site): Shared,
    Extension(viewer): Extension<Viewer>,
    Query(period): Query<Period>,
) -> Result<Response, Failure> {
    show(&site, viewer, period, |reader, time| {
        let (spells, mut paths) = (reader.spells(None, time)?, BTreeMap::<_, BTreeSet<_>>::new());
        for Mounted { mount, filesystem } in
            reader.mounts(time)?.into_iter().filter(|it| !it.filesystem.is_empty())
        {
            paths.entry(filesystem).or_default().insert(mount.path);
        }
        let mut rows = Vec::new();
        for (name, paths) in &paths {
            let own = Vec::from_iter(spells.iter().filter(|it| it.filesystem == *name));
            let lost = own.iter().fold(0.0, |sum, it| sum + it.lost_seconds);
            let mut cells = vec![
                Entry::Link { label: some_of(paths), url: link(name, time) },
                name.clone().into(),
            ];
            cells.extend(
                [own.len().to_string(), if own.is_empty() { "-".into() } else { duration(lost) }]
                    .map(Entry::from),
            );
            let is_local = Mounted::is_local(name);
            let means = (!is_local)
                .then(|| reader.tide(name, time, HOUR_US))
                .transpose()?
                .map(|it| means(&it, time));
            cells.extend(means.unwrap_or(["-"; 4].map(Into::into)).map(Entry::from));
            // The shared ones first, however many disks the nodes have.
            rows.push(Row { cost: lost + if is_local { 0.0 } else { 1e12 }, ..Row::new(cells) });
        }
        rows.sort_by(|a, b| b.cost.total_cmp(&a.cost));
        let headings = [
            "<Mount",
            "<Filesystem",
            "Slow spells",
            "Lost",
            "Read/s",
            "Written/s",
            "Metadata/s",
            "Syncs/s",
        ];
        let note =
            "Rates are means of what reached storage. Open a filesystem to see it over time.";
        let table =
            Section::of_rows("Filesystems", note, &headings, rows).with(|it| it.keep(200, 200));
        let mounts = paths.into_values().flatten().collect();
        let document = Document {
            title: format!("Filesystems, {}", local_span(time.start, time.end)),
            verdict: Blame::new(time.clone(), mounts, spells.clone(), true).verdict,
            sections: vec![blame::spell_table(&spells, Some(&Portal)), table],
            ..Document::default()
        };
        Ok((document, context! { period => period::form(time, &[]) }))
    })
    .await
}

fn means(tide: &Tide, time: &Range<Micros>) -> [String; 4] {
    let mean = |needs: &[Need]| {
        let all = tide
            .levels
            .values()
            .flat_map(|level| needs.iter().map(|&it| f64::from(level.stored[it as usize])));
        all.fold(0.0, |sum, it| sum + it) / seconds(time.end - time.start)
    };
    let metadata = mean(&[Need::Lookup, Need::Change, Need::Close]);
    [
        bytes(mean(&[Need::Read])),
        bytes(mean(&[Need::Write])),
        count(metadata),
        count(mean(&[Need::Fsync])),
    ]
}

fn find(reader: &Reader, name: &str) -> Result<Mounted, Failure> {
    let all = reader
        .mounts(&(0..Micros::MAX))?
        .into_iter()
        .filter(|it| it.filesystem == name && !name.is_empty());
    all.min().ok_or(Failure(StatusCode::NOT_FOUND, format!("no filesystem is called {name}")))
}

fn tide(reader: &Reader, name: &str, time: &Range<Micros>) -> anyhow::Result<Tide> {
    let step_us =
        |least_us: Micros| ((time.end - time.start) / MOST_STEPS / least_us + 1) * least_us;
    match time.end - time.start <= LONGEST_FINE_US || Mounted::is_local(name) {
        true => Tide::of(reader, name, time, step_us(LEAST_STEP_US)),
        false => reader.tide(name, time, step_us(MINUTE_US)),
    }
}

fn form(name: &str, time: &Range<Micros>) -> Value {
    context! { filesystem => name, period => period::form(time, &[("name", name.into())]) }
}

pub async fn one(
    State(site): Shared,
    Extension(viewer): Extension<Viewer>,
    Query(Name { name }): Query<Name>,
    Query(period): Query<Period>,
) -> Result<Response, Failure> {
    show(&site, viewer, period, move |reader, time| {
        let (path, spells) = (find(reader, &name)?.mount.path, reader.spells(Some(&name), time)?);
        let charts = blame::tide_section(&tide(reader, &name, time)?, time, &spells);
        let document = Document {
            title: format!("{path}, {}", local_span(time.start, time.end)),
            verdict: Blame::new(time.clone(), [path].into(), spells.clone(), true).verdict,
            facts: vec![("Filesystem", name.clone())],
            sections: vec![blame::spell_table(&spells, Some(&Portal)), charts],
            ..Document::default()
        };
        Ok((document, form(&name, time)))
    })
    .await
}

pub async fn spell(
    State(site): Shared,
    Extension(viewer): Extension<Viewer>,
    Query(Name { name }): Query<Name>,
    Query(period): Query<Period>,
) -> Result<Response, Failure> {
    show(&site, viewer, period, move |reader, time| {
        find(reader, &name)?;
        let (since_us, until_us) = (Some(time.start), Some(time.end));
        let found = blame::Inquiry { mount: Some(name.clone()), since_us, until_us }
            .answer(reader, time.end)?;
        // With some calm time on each side, to compare.
        let margin_us = (time.end - time.start).clamp(MINUTE_US / 2, HOUR_US);
        let around = time.start - margin_us..time.end + margin_us;
        let mut document = blame::describe(&found, Some(&Portal));
        document.sections.drain(..usize::from(found.spells.len() == 1));
        document.sections.push(blame::tide_section(
            &tide(reader, &name, &around)?,
            &around,
            &found.spells,
        ));
        let up = link(&name, &(time.start - 12 * HOUR_US..time.start + 12 * HOUR_US));
        Ok((document, context! { up, ..form(&name, time) }))
    })
    .await
}
