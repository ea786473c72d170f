//! Keeps the newest reading. A thread of its own takes them, and nobody ever waits for that.

use std::{
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use super::{
    driver::{Driver, Settings},
    reading::Reading,
};

/// An older reading says nothing of the present.
pub const PATIENCE: Duration = Duration::from_secs(5);
/// Cards renew their figures about this often.
const PERIODS: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(1)];
/// From one look for a driver to the next, and likewise for a driver that refuses.
const PERIODS_PER_TRY: u32 = 10;

/// With the time at which it was begun.
type Newest = Mutex<Option<(Instant, Arc<Reading>)>>;

#[derive(Default)]
pub struct Watcher {
    /// None if GPUs are switched off.
    settings: Option<Settings>,
    period: Duration,
    looked: Option<Instant>,
    thread: Option<Thread>,
}

struct Thread {
    newest: Arc<Newest>,
    /// Takes a new period. Dropping it ends the thread, unless that hangs.
    periods: mpsc::Sender<Duration>,
}

impl Watcher {
    /// Call it before each sample, with the settings that hold then. None on a node without a driver.
    pub fn newest(
        &mut self,
        settings: &Option<Settings>,
        interval: Duration,
    ) -> Option<Arc<Reading>> {
        if self.settings != *settings {
            *self = Self { settings: settings.clone(), ..Self::default() };
        }
        let period = interval.clamp(PERIODS[0], PERIODS[1]);
        if std::mem::replace(&mut self.period, period) != period {
            self.thread.iter().for_each(|thread| _ = thread.periods.send(period));
        }
        let settings = settings.as_ref()?;
        if self.thread.is_none()
            && self.looked.is_none_or(|it| it.elapsed() >= period * PERIODS_PER_TRY)
        {
            self.looked = Some(Instant::now());
            // A library may lie on a filesystem that hangs, so the thread looks for that.
            if settings.library.is_some() || settings.sign().exists() {
                self.thread = Thread::start(settings.clone(), period);
            }
        }
        let newest = lock(&self.thread.as_ref()?.newest).clone();
        Some(
            newest
                .filter(|(taken, _)| taken.elapsed() < PATIENCE)
                .map(|it| it.1)
                .unwrap_or_default(),
        )
    }
}

fn lock(newest: &Newest) -> MutexGuard<'_, Option<(Instant, Arc<Reading>)>> {
    newest.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Thread {
    fn start(settings: Settings, period: Duration) -> Option<Self> {
        let (newest, (periods, inbox)) = (Arc::<Newest>::default(), mpsc::channel());
        let own = Arc::clone(&newest);
        (thread::Builder::new().name("gpus".into()))
            .spawn(move || watch(&settings, period, &inbox, &own))
            .inspect_err(|error| tracing::warn!("cannot start the thread that reads GPUs: {error}"))
            .ok()?;
        Some(Self { newest, periods })
    }
}

fn watch(
    settings: &Settings,
    mut period: Duration,
    periods: &mpsc::Receiver<Duration>,
    newest: &Newest,
) {
    let (mut driver, mut said) = (None, String::new());
    loop {
        let read = driver.take().map_or_else(|| Driver::open(settings), Ok).and_then(|open| {
            let reading = (Instant::now(), Arc::new(open.read()?));
            driver = Some(open);
            Ok(reading)
        });
        let news = match &read {
            Ok((_, it)) if it.is_whole => format!("reading {} GPUs", it.cards.len()),
            Ok(_) => "some GPUs do not answer, or do not list their processes".into(),
            Err(error) => format!("GPUs are not read: {error:#}"),
        };
        match read.as_ref().is_ok_and(|(_, it)| it.is_whole) {
            _ if news == said => {}
            true => tracing::info!("{news}"),
            false => tracing::warn!("{news}"),
        }
        said = news;
        let pause = if read.is_ok() { period } else { period * PERIODS_PER_TRY };
        *lock(newest) = read.ok();
        match periods.recv_timeout(pause) {
            Ok(new) => period = new,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_is_started_only_for_a_driver_that_is_there() {
        let (mut watcher, usual) = (Watcher::default(), Settings::default());
        assert_eq!(watcher.newest(&None, Duration::ZERO), None);
        let is_there = usual.sign().exists();
        assert_eq!(watcher.newest(&Some(usual), Duration::ZERO).is_some(), is_there);
        assert_eq!(watcher.thread.is_some(), is_there);
    }
}
