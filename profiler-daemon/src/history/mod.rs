//! A record of every job, container and run, made from the snapshots. It has a thread to itself, so
//! that a slow disk delays neither a sample nor a scrape.

mod allowance;
mod disk;
mod gauges;
mod live;
mod marks;
mod node;
mod recorder;
mod runs;
mod subjects;
#[cfg(test)]
mod tests;

use std::{
    io,
    path::PathBuf,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use tokio::{
    runtime::Handle,
    sync::{Semaphore, mpsc, oneshot},
    time::{sleep, timeout},
};

use self::{allowance::Allowances, recorder::Recorder};
pub use self::{recorder::Listing, runs::RunRecord};
use profiler_records::record::{Header, Record, Tags};

use crate::{
    sampler::{self, Command, Commands},
    snapshot::Snapshots,
};

/// Requests that can wait for the thread.
const QUEUED: usize = 16;
/// How long a request waits for the thread, which a hung disk can hold for ever.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// Without it only runs are recorded.
    pub storage: Option<Storage>,
    /// The node's name.
    pub node: String,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Storage {
    pub folder: PathBuf,
    pub max_age: Duration,
    pub max_bytes: u64,
}

/// A process on this node, as the Unix socket tells of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: u32,
    pub uid: u32,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the history does not answer, as when its disk hangs; see the daemon's log")]
    Unavailable,
    #[error("there is no such record, or it is another user's")]
    NotFound,
    #[error("{0}")]
    Invalid(&'static str),
    #[error("{0}")]
    Limit(String),
    #[error(transparent)]
    Follow(#[from] sampler::Refusal),
}

impl From<sampler::Stopped> for Error {
    fn from(_: sampler::Stopped) -> Self {
        Self::Unavailable
    }
}

type Request = Box<dyn FnOnce(&mut Recorder) + Send>;

/// The way to the thread, which ends when the snapshots do.
#[derive(Clone)]
pub struct History {
    queue: mpsc::Sender<Request>,
    sampler: Commands,
    allowances: Arc<Allowances>,
    /// Reading can be slow, so at most one reader is ever ahead of a mark.
    reader: Arc<Semaphore>,
}

impl History {
    /// It must be called inside a tokio runtime.
    pub fn start(
        settings: Settings,
        mut snapshots: Snapshots,
        sampler: Commands,
    ) -> io::Result<Self> {
        let (queue, mut requests) = mpsc::channel::<Request>(QUEUED);
        let runtime = Handle::current();
        thread::Builder::new().name("history".into()).spawn(move || {
            let mut recorder = Recorder::new(settings);
            runtime.block_on(async {
                loop {
                    tokio::select! {
                        biased;
                        changed = snapshots.changed() => {
                            let Ok(()) = changed else { return };
                            let snapshot = Arc::clone(&snapshots.borrow_and_update());
                            recorder.observe(&snapshot);
                        }
                        Some(request) = requests.recv() => request(&mut recorder),
                    }
                }
            })
        })?;
        Ok(Self { queue, sampler, allowances: Arc::default(), reader: Semaphore::new(1).into() })
    }

    async fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Recorder) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        let request: Request = Box::new(move |recorder| {
            // What the caller has given up on, such as a mark, must not take effect late.
            if !reply.is_closed() {
                let _ = reply.send(work(recorder));
            }
        });
        let exchange = async {
            self.queue.send(request).await.ok()?;
            answer.await.ok()
        };
        timeout(PATIENCE, exchange).await.ok().flatten().unwrap_or(Err(Error::Unavailable))
    }

    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Recorder) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let _turn =
            timeout(PATIENCE, self.reader.acquire()).await.map_err(|_| Error::Unavailable)?;
        self.ask(work).await
    }

    /// The jobs and containers that are `wanted`, finished and running. Unless the user has asked
    /// too often, they have every call that has finished by now.
    pub async fn list(
        &self,
        uid: u32,
        wanted: impl Fn(&Header) -> bool + Send + 'static,
    ) -> Result<Listing, Error> {
        let snapshot = match self.allowances.take(uid, Instant::now()) {
            Ok(()) => Some(self.sampler.ask(Command::Sample).await?),
            Err(_) => None,
        };
        self.read(move |recorder| {
            snapshot.into_iter().for_each(|snapshot| recorder.observe(&snapshot));
            Ok(recorder.list(wanted))
        })
        .await
    }

    pub async fn load(
        &self,
        id: String,
        may_see: impl Fn(&Header) -> bool + Send + 'static,
    ) -> Result<Record, Error> {
        self.read(move |it| it.load(&id).filter(|it| may_see(&it.header)).ok_or(Error::NotFound))
            .await
    }

    /// Begins a phase in each job, container and run that the process is in, and returns their names.
    /// Every call that finished before this is in the phase before.
    pub async fn mark(&self, caller: Process, name: &str) -> Result<Vec<String>, Error> {
        let name = marks::phase_name(name).map_err(Error::Invalid)?;
        if self.allowances.take(caller.uid, Instant::now()).is_err() {
            let (burst, rate) = (allowance::BURST, allowance::PER_SECOND);
            let limit =
                format!("a user can set {burst} marks at once, and {rate} a second after that");
            return Err(Error::Limit(limit));
        }
        let snapshot = self.sampler.ask(Command::Sample).await?;
        self.ask(move |recorder| recorder.mark(&snapshot, caller, name)).await
    }

    /// Follows the children that the process makes from now on. Returns the id of their record.
    pub async fn begin_run(&self, caller: Process) -> Result<String, Error> {
        self.wait_for_allowance(caller.uid).await;
        let follow = |reply| Command::Follow { caller: caller.pid, owner: caller.uid, reply };
        let run = self.sampler.ask(follow).await??;
        self.ask(move |recorder| Ok(recorder.runs.begin(run, caller, &recorder.origin))).await
    }

    /// The run's record up to this moment. With `end`, that is all of it.
    pub async fn run(&self, caller: Process, id: String, end: bool) -> Result<RunRecord, Error> {
        self.wait_for_allowance(caller.uid).await;
        let run = self.ask(move |recorder| recorder.runs.find(&id, caller)).await?;
        let snapshot = self.sampler.ask(Command::Sample).await?;
        let files = self.sampler.ask(|reply| Command::Files(run, reply)).await?;
        let mut found = self.ask(move |recorder| recorder.run(&snapshot, run, end)).await?;
        found.record.files = files;
        if end {
            self.sampler.ask(|reply| Command::Unfollow(run, reply)).await?;
        }
        Ok(found)
    }

    async fn wait_for_allowance(&self, uid: u32) {
        while let Err(wait) = self.allowances.take(uid, Instant::now()) {
            sleep(wait).await;
        }
    }

    /// Saves every call that has finished by now.
    pub async fn save(&self) -> Result<(), Error> {
        let snapshot = self.sampler.ask(Command::Sample).await?;
        self.ask(move |recorder| {
            recorder.observe(&snapshot);
            recorder.flush(Instant::now());
            Ok(())
        })
        .await
    }
}
