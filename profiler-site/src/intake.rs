//! Takes in what nodes send. A node has its receipt only once the record is on the disk.

use std::{
    collections::HashMap,
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc},
    thread,
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    body::{Body, HttpBody, to_bytes},
    extract::{Query, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use profiler_net::log_limit::LogLimit;
use profiler_records::{record::Micros, text::terminal::inert};
use serde::Deserialize;
use tokio::{
    sync::{Semaphore, SemaphorePermit, oneshot},
    task,
};

use crate::{
    failure::Failure,
    protocol::{Hello, INTAKE, MOST_PACKED_BYTES, Receipt, unpack},
    state::now_us,
    store::{Arrival, Outcome, Store},
    turns::Turns,
};

/// Records on their way take at most so many KiB, and each counts as at least so many. The queue
/// must be short: on a full port, a connection that has waited for seconds loses its seat.
const UNDERWAY_KIB: usize = 48 << 10;
const LEAST_KIB: usize = 384;
/// Parsing takes many times a record's size, so a large one has all of these to itself.
const PARSERS: u32 = 2;
const LARGE_BYTES: usize = 1 << 20;
const MOST_IN_ONE_COMMIT: usize = 512;
const MOST_NODES: usize = 100_000;

static LOG: LogLimit = LogLimit::new();

type Queued = (Arrival, oneshot::Sender<Result<Outcome, String>>);

pub struct Intake {
    server: String,
    queue: mpsc::Sender<Queued>,
    underway: Semaphore,
    parsers: Arc<Semaphore>,
    turns: Mutex<Turns>,
    tally: Mutex<Tally>,
}

#[derive(Default)]
pub struct Tally {
    pub stored: u64,
    pub known: u64,
    pub refused: u64,
    /// The server was busy, or could not write. Their nodes send them again.
    pub deferred: u64,
    /// Why the last commit failed.
    pub trouble: Option<String>,
    /// When each node last sent a record.
    pub nodes: HashMap<String, Micros>,
}

#[derive(Deserialize)]
struct Sent {
    /// How far the node's clock was ahead.
    #[serde(default)]
    offset_us: Micros,
}

impl Intake {
    pub fn start(store: Store, server: String) -> io::Result<Arc<Self>> {
        let (queue, queued) = mpsc::channel::<Queued>();
        thread::Builder::new().name("intake".into()).spawn(move || {
            // Whatever has come while the disk was busy shares the next wait for it.
            while let Ok(first) = queued.recv() {
                let all = [first].into_iter().chain(queued.try_iter().take(MOST_IN_ONE_COMMIT));
                let (arrivals, replies): (Vec<_>, Vec<_>) = all.unzip();
                let outcomes = store.take_in(&arrivals, now_us());
                for (at, reply) in replies.into_iter().enumerate() {
                    let own = outcomes.as_ref().map(|all| all[at].clone());
                    // A node that has hung up sends it again.
                    let _ = reply.send(own.map_err(|error| format!("{error:#}")));
                }
            }
        })?;
        let underway = Semaphore::new(UNDERWAY_KIB);
        let parsers = Arc::new(Semaphore::new(PARSERS as usize));
        let (turns, tally) = Default::default();
        Ok(Arc::new(Self { server, queue, underway, parsers, turns, tally }))
    }

    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn routes(self: Arc<Self>) -> Router {
        let hello = async |State(own): State<Arc<Self>>| {
            Json(Hello { server: own.server.clone(), time_us: now_us() })
        };
        Router::new().route(INTAKE, get(hello).post(receive)).with_state(self)
    }

    /// Room for a record while it is on its way, or else how long its node should wait.
    fn room_for(&self, body: &Body) -> Result<SemaphorePermit<'_>, Duration> {
        let kib = (body.size_hint().lower() as usize >> 10).max(LEAST_KIB);
        let mut turns = self.turns.lock().unwrap_or_else(PoisonError::into_inner);
        let room = self.underway.try_acquire_many(kib as u32);
        room.inspect(|_| turns.admit(Instant::now())).map_err(|_| turns.give(Instant::now()))
    }

    async fn take(&self, body: Body, offset_us: Micros) -> Result<Outcome, Failure> {
        let body = to_bytes(body, MOST_PACKED_BYTES).await;
        let body =
            Vec::from(body.map_err(|_| Failure::busy("the record broke off; send it again"))?);
        // gzip ends in the size of what it holds.
        let size = body.last_chunk().map_or(0, |it| u32::from_le_bytes(*it) as usize);
        let needed = if size > LARGE_BYTES { PARSERS } else { 1 };
        let parsers = Arc::clone(&self.parsers).acquire_many_owned(needed).await;
        let parse = move || {
            // Parsing goes on if the node hangs up.
            let _parsers = parsers;
            unpack(&body).map(|record| Arrival::new(&record, body, offset_us))
        };
        let arrival = match task::spawn_blocking(parse).await.unwrap_or_else(|it| Err(it.into())) {
            Ok(arrival) => arrival,
            Err(error) => return Ok(Outcome::Refused(format!("{error:#}"))),
        };

        let node = arrival.summary.header.node.name.clone();
        let (reply, outcome) = oneshot::channel();
        self.queue.send((arrival, reply)).map_err(|_| anyhow::anyhow!("the intake has stopped"))?;
        let outcome = outcome.await.map_err(anyhow::Error::from)?;
        let mut tally = self.tally();
        if tally.nodes.len() < MOST_NODES || tally.nodes.contains_key(&node) {
            tally.nodes.insert(node.chars().take(256).collect(), now_us());
        }
        // A copy that was known has written nothing.
        if outcome != Ok(Outcome::Known) {
            tally.trouble = outcome.as_ref().err().cloned();
        }
        outcome.map_err(|cause| {
            LOG.warn(format_args!("cannot store records, so their nodes keep them: {cause}"));
            Failure(
                StatusCode::INSUFFICIENT_STORAGE,
                format!("the server cannot store records: {cause}"),
            )
        })
    }
}

async fn receive(
    State(own): State<Arc<Intake>>,
    Query(Sent { offset_us }): Query<Sent>,
    body: Body,
) -> Response {
    match own.room_for(&body) {
        Ok(_room) => answer(&own, own.take(body, offset_us).await).into_response(),
        Err(wait) => {
            let busy = Failure::busy("the server is busy with other records; send it again");
            ([(header::RETRY_AFTER, wait.as_secs())], answer(&own, Err(busy))).into_response()
        }
    }
}

fn answer(own: &Intake, outcome: Result<Outcome, Failure>) -> Result<Json<Receipt>, Failure> {
    let mut tally = own.tally();
    *match outcome {
        Ok(Outcome::Stored) => &mut tally.stored,
        Ok(Outcome::Known) => &mut tally.known,
        Ok(Outcome::Refused(_)) => &mut tally.refused,
        Err(_) => &mut tally.deferred,
    } += 1;
    match outcome? {
        Outcome::Refused(cause) => {
            let cause = inert(cause.chars().take(300).collect::<String>());
            LOG.warn(format_args!("refused a record: {cause}"));
            Err(Failure(
                StatusCode::UNPROCESSABLE_ENTITY,
                format!("the record is refused: {cause}"),
            ))
        }
        outcome => Ok(Json(Receipt { stored: outcome == Outcome::Stored })),
    }
}
