//! Nodes that send their records as the daemon does, each on a connection of its own.

use std::{sync::Arc, thread, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use profiler_net::{
    pauses::Pauses,
    remote::{Credential, Remote, Url},
};
use profiler_records::record::Record;
use profiler_site::protocol::{Hello, INTAKE, Receipt, pack};
use tokio::{
    runtime,
    sync::Semaphore,
    task::JoinSet,
    time::{Instant, timeout_at},
};

use crate::server::{NODES_TOKEN, Server};

/// As the daemon has.
const PATIENCE: Duration = Duration::from_secs(60);
/// For all nodes together.
const LIMIT: Duration = Duration::from_secs(300);

/// So many records, as they are sent.
pub fn packed(count: usize, make: impl Fn(usize) -> Record + Sync) -> Result<Vec<Bytes>> {
    let one = |at| Ok(pack(&make(at))?.context("a record is too large")?.into());
    let [first, second] = thread::scope(|scope| {
        [0..count / 2, count / 2..count]
            .map(|half| scope.spawn(|| half.map(one).collect::<Result<Vec<_>>>()))
            .map(|it| it.join().expect("it has told why"))
    });
    Ok([first?, second?].concat())
}

/// At most `at_once` are under way. Returns how often a node had to try again.
pub fn send(server: &Server, all: Vec<Bytes>, at_once: usize) -> Result<usize> {
    let url: Url = format!("http://{}", server.address).parse().map_err(anyhow::Error::msg)?;
    let turns = Arc::new(Semaphore::new(at_once));
    runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let nodes = all.into_iter().map(|body| node(url.clone(), body, Arc::clone(&turns)));
        let mut nodes = JoinSet::from_iter(nodes);
        let (deadline, mut failures) = (Instant::now() + LIMIT, 0);
        while let Ok(Some(own)) = timeout_at(deadline, nodes.join_next()).await {
            failures += own??;
        }
        ensure!(nodes.is_empty(), "{} nodes have no receipt after {LIMIT:?}", nodes.len());
        Ok(failures)
    })
}

async fn node(url: Url, body: Bytes, turns: Arc<Semaphore>) -> Result<usize> {
    let (mut pauses, mut failures) = (Pauses::default(), 0);
    loop {
        pauses.wait().await;
        let _turn = turns.acquire().await?;
        let outcome = try_once(url.clone(), body.clone()).await;
        if outcome.is_ok() {
            return Ok(failures);
        }
        pauses.after(&outcome);
        failures += 1;
    }
}

async fn try_once(url: Url, body: Bytes) -> Result<()> {
    let credential = Credential::Token(NODES_TOKEN.into());
    let mut remote = Remote::new(url, || bail!("there is no TLS"), credential)?;
    remote.ask::<Hello>("GET", INTAKE, Bytes::new(), PATIENCE).await?;
    remote.ask::<Receipt>("POST", INTAKE, body, PATIENCE).await.map(drop)
}
