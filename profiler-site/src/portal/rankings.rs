//! Rankings by user, account, image and program. A user's are of their own jobs.

use std::rc::Rc;

use axum::{
    Extension,
    extract::{Query, State},
    response::Response,
};
use minijinja::context;
use profiler_records::stats::{self, By};
use serde::Deserialize;

use super::{
    frame::Page,
    period::{self, Period},
};
use crate::{
    access::Viewer,
    failure::Failure,
    state::{Effort, Shared},
    store::Reader,
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Choice {
    by: Option<By>,
    all: bool,
}

pub async fn page(
    State(site): Shared,
    Extension(viewer): Extension<Viewer>,
    Query(Choice { by, all }): Query<Choice>,
    Query(period): Query<Period>,
) -> Result<Response, Failure> {
    let (time, own) = (period.time(24)?, viewer.clone());
    let by = by.unwrap_or(if viewer.is_operator { By::User } else { By::Program });
    let make = move |reader: Rc<Reader>| {
        let query = stats::Query { by, all, since_us: Some(time.start), until_us: Some(time.end) };
        let document = stats::describe(&reader.stats(&query, own.reader())?);
        let period = period::form(&time, &[("by", by.name().into()), ("all", all.to_string())]);
        Ok(Page::of(&document, 0, &own, context! { by => by.name(), all, period })?)
    };
    site.read(&viewer, Effort::Survey, make).await?.send(&site)
}
