//! What every request is answered with.

use std::{
    rc::Rc,
    sync::{Arc, atomic::AtomicU64},
    time::SystemTime,
};

use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use profiler_net::budget::Budget;
use profiler_records::record::{Micros, micros};
use serde::Serialize;

use crate::{
    access::{Logins, Viewer},
    failure::Failure,
    settings::Settings,
    store::{Reader, Store},
    workers::Workers,
};

/// Of one answer, and of all that clients are still reading.
pub const MOST_ANSWER_BYTES: usize = 64 << 20;
const UNREAD_MIB: u32 = 96;

pub type Shared = axum::extract::State<Arc<Site>>;

pub struct Site {
    pub settings: Settings,
    pub store: Store,
    /// For links that leave the portal.
    pub url: String,
    pub logins: Logins,
    /// Requests that found the server busy, or came too often.
    pub refused: AtomicU64,
    budget: Budget,
    lists: Workers,
    /// Apart, so that a list never waits for the report on a large job.
    reports: Workers,
    /// Blame and rankings, which can take seconds and much memory.
    surveys: Workers,
}

#[derive(Clone, Copy)]
pub enum Effort {
    List,
    Report,
    Survey,
}

impl Site {
    pub fn new(settings: Settings, store: Store, url: String) -> Self {
        Self {
            settings,
            store,
            url,
            logins: Logins::default(),
            refused: AtomicU64::new(0),
            budget: Budget::new(UNREAD_MIB),
            lists: Workers::new(4, 16),
            reports: Workers::new(3, 2),
            surveys: Workers::new(2, 3),
        }
    }

    pub async fn read<T: Send + 'static>(
        &self,
        viewer: &Viewer,
        effort: Effort,
        work: impl FnOnce(Rc<Reader>) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let workers = match effort {
            Effort::List => &self.lists,
            Effort::Report => &self.reports,
            Effort::Survey => &self.surveys,
        };
        let store = self.store.clone();
        workers.run(viewer.uid, move || work(store.reader()?.into())).await
    }

    pub fn answer(&self, content_type: &'static str, bytes: Vec<u8>) -> Result<Response, Failure> {
        Ok(([(header::CONTENT_TYPE, content_type)], self.budget.hold(bytes)?).into_response())
    }

    /// What `work` gives, as JSON.
    pub async fn json<T: Serialize>(
        &self,
        viewer: &Viewer,
        effort: Effort,
        work: impl FnOnce(Rc<Reader>) -> Result<T, Failure> + Send + 'static,
    ) -> Result<Response, Failure> {
        let json = |reader| Ok(serde_json::to_vec(&work(reader)?).map_err(anyhow::Error::from)?);
        self.answer("application/json", self.read(viewer, effort, json).await?)
    }
}

pub fn now_us() -> Micros {
    micros(SystemTime::now())
}
