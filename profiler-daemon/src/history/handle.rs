//! The recorder's thread, and the way to it.

use std::{
    io,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use profiler_records::{
    names::Workload,
    profile::listing::Listing,
    record::{Filter, Record},
};
use tokio::{
    sync::{Notify, Semaphore, mpsc, oneshot},
    time::{sleep, timeout},
};

use super::{
    allowance::{self, Allowances},
    answers::{BusiestFiles, Error, Here, RunRecord},
    caller::{Process, Whereabouts},
    marks::{self, Unheard, Wish},
    recorder::Recorder,
    settings::Settings,
};
use crate::{
    increments::{self, Bell},
    sampler::{Command, Commands, Refusal},
    uptime::Uptime,
};

/// Requests that can wait for the thread.
const QUEUED: usize = 16;
/// How long a request waits for the thread, which a hung disk can hold for ever.
const PATIENCE: Duration = Duration::from_secs(20);

type Request = Box<dyn FnOnce(&mut Recorder) + Send>;

#[derive(Clone)]
pub struct History {
    queue: mpsc::Sender<Request>,
    bell: Bell,
    sampler: Commands,
    allowances: Arc<Allowances>,
    unheard: Unheard,
    /// Reading can be slow, so at most one reader is ever ahead of a mark.
    reader: Arc<Semaphore>,
    pub(super) judge: Arc<Semaphore>,
    pub(super) saved: Arc<Notify>,
}

/// A mark on its way. If it is given up, its records learn that their phases are unsure.
struct Underway<'a>(&'a History, Option<Wish>);

impl Drop for Underway<'_> {
    fn drop(&mut self) {
        if let Some(wish) = self.1.take() {
            self.0.unheard.add(wish);
            self.0.bell.ring();
        }
    }
}

impl History {
    /// Also gives the sampler's end of the queue. The thread ends when that is dropped.
    pub fn start(settings: Settings, sampler: Commands) -> io::Result<(Self, increments::Sender)> {
        let ((queue, mut requests), (sender, samples)) =
            (mpsc::channel::<Request>(QUEUED), increments::queue());
        let (bell, unheard, reader) =
            (samples.bell(), Unheard::default(), Semaphore::new(1).into());
        let (allowances, saved) = (Arc::default(), Arc::<Notify>::default());
        let history = Self {
            queue,
            bell,
            sampler,
            allowances,
            unheard,
            reader,
            judge: Semaphore::new(1).into(),
            saved: Arc::clone(&saved),
        };
        let (sampler, unheard) = (history.sampler.clone(), history.unheard.clone());
        thread::Builder::new().name("history".into()).spawn(move || {
            let mut recorder = Recorder::new(settings);
            while samples.sleep(recorder.wake()) {
                loop {
                    // It is taken first, so that the sample which its caller waited for is among these.
                    let request = requests.try_recv().ok();
                    unheard.take().iter().for_each(|wish| recorder.miss(wish));
                    for (sample, outlasted) in samples.take() {
                        recorder.observe(sample, outlasted);
                    }
                    let Some(request) = request else { break };
                    request(&mut recorder);
                }
                if std::mem::take(&mut recorder.has_saved) {
                    saved.notify_one();
                }
                if recorder.wants_a_sample() {
                    sampler.prompt();
                }
            }
        })?;
        Ok((history, sender))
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
            self.bell.ring();
            answer.await.ok()
        };
        timeout(PATIENCE, exchange).await.ok().flatten().unwrap_or(Err(Error::Unavailable))
    }

    pub(super) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Recorder) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let _turn =
            timeout(PATIENCE, self.reader.acquire()).await.map_err(|_| Error::Unavailable)?;
        self.ask(work).await
    }

    /// Gives the recorder every call that has finished by now, and every end.
    async fn catch_up(&self) -> Result<(), Error> {
        // First, since a job has no record to look at before its first sample.
        self.sampler.ask(Command::Sample).await?;
        let look = |recorder: &mut Recorder| {
            recorder.look();
            Ok(recorder.wants_a_sample())
        };
        if self.ask(look).await? {
            self.sampler.ask(Command::LastSample).await?;
        }
        Ok(())
    }

    /// Finished and running ones. Unless the reader has asked too often, they are up to date.
    pub async fn list(&self, filter: Filter) -> Result<Listing, Error> {
        if self.allowances.take(filter.reader.unwrap_or(0), Instant::now()).is_ok() {
            self.catch_up().await?;
        }
        self.read(move |recorder| Ok(recorder.list(&filter))).await
    }

    /// With a `reader`, only if that user may see it.
    pub async fn load(&self, id: String, reader: Option<u32>) -> Result<Record, Error> {
        self.read(move |recorder| recorder.load(&id, reader)).await
    }

    /// Those of the job or container that the workload is in, up to the last sample.
    pub async fn files(&self, of: Workload, reader: Option<u32>) -> Result<BusiestFiles, Error> {
        self.read(move |recorder| recorder.files(&of, reader)).await
    }

    /// The record that the process is in, which then has every call that finished before this.
    pub async fn here(&self, caller: Process) -> Result<Here, Error> {
        self.wait_for_allowance(caller.uid).await;
        let place = Whereabouts::of(caller).ok_or(Refusal::Stranger)?;
        self.sampler.ask(Command::LastSample).await?;
        self.ask(move |recorder| recorder.here(&place)).await
    }

    /// Begins a phase in each job, container and run that the process is in, and returns their names.
    /// Every call that finished before this is in the phase before.
    pub async fn mark(&self, caller: Process, name: &str) -> Result<Vec<String>, Error> {
        let place = Whereabouts::of(caller).ok_or(Refusal::Stranger)?;
        let (name, time) = (marks::phase_name(name), Uptime::now());
        let wish = Wish { place, name: name.clone().unwrap_or_default(), time };
        let mut underway = Underway(self, Some(wish.clone()));
        name.map_err(Error::Invalid)?;
        if self.allowances.take(caller.uid, Instant::now()).is_err() {
            let (burst, rate) = (allowance::BURST, allowance::PER_SECOND);
            let limit =
                format!("a user can set {burst} marks at once, and {rate} a second after that");
            return Err(Error::Limit(limit));
        }
        self.sampler.ask(Command::Sample).await?;
        let outcome = self.ask(move |recorder| Ok(recorder.mark(wish))).await?;
        underway.1 = None;
        outcome
    }

    /// Follows the children that the process makes from now on. Returns the id of their record.
    pub async fn begin_run(&self, caller: Process) -> Result<String, Error> {
        self.wait_for_allowance(caller.uid).await;
        let follow = |reply| Command::Follow { caller: caller.pid, owner: caller.uid, reply };
        let run = self.sampler.ask(follow).await??;
        // Or the first sample, which is not whole, could come after the run's beginning.
        self.sampler.ask(Command::Sample).await?;
        self.ask(move |recorder| Ok(recorder.begin_run(run, caller))).await
    }

    /// The run's record up to this moment. With `end`, that is all of it.
    pub async fn run(&self, caller: Process, id: String, end: bool) -> Result<RunRecord, Error> {
        self.wait_for_allowance(caller.uid).await;
        let run = self.ask(move |recorder| recorder.find_run(&id, caller)).await?;
        self.sampler.ask(if end { Command::LastSample } else { Command::Sample }).await?;
        let mut found = self.ask(move |recorder| recorder.run(run, end)).await?;
        if end {
            self.sampler.ask(|reply| Command::Unfollow(run, reply)).await?;
            self.add_setbacks(&mut found.record).await;
        }
        Ok(found)
    }

    async fn wait_for_allowance(&self, uid: u32) {
        while let Err(wait) = self.allowances.take(uid, Instant::now()) {
            sleep(wait).await;
        }
    }

    /// Saves every call that has finished by now, or says what is lost.
    pub async fn stop(&self) -> anyhow::Result<()> {
        let lost = |error| anyhow::anyhow!("the last records are lost: {error}");
        self.catch_up().await.map_err(lost)?;
        self.ask(|recorder| Ok(recorder.stop())).await.map_err(lost)?.map_err(anyhow::Error::msg)
    }
}
