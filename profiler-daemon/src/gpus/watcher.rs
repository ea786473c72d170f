//! Keeps the readings for the next sample. A thread of its own asks for them, and nobody ever waits for that.

use std::{
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use super::{
    driver::Settings,
    reader::Reader,
    reading::{Reading, Timed},
};
use crate::uptime::Uptime;

/// Cards renew their figures about this often.
const PERIODS: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(1)];
/// In one sample. A long interval gets a longer period.
const MOST_READINGS: u32 = 128;
/// A reading that is this late leaves a time of which nothing is known.
const LATE: Duration = Duration::from_secs(3);
/// After this a reader is replaced. Without persistence mode, the driver takes seconds to wake each card.
const PATIENCE: Duration = Duration::from_secs(60);
/// From one look for a driver to the next.
const LOOKS_APART: Duration = Duration::from_secs(10);
/// The pause after a failure doubles up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

type Inbox = Mutex<Vec<Timed>>;

#[derive(Default)]
pub struct Watcher {
    /// None if GPUs are switched off.
    settings: Option<Settings>,
    period: Duration,
    looked: Option<Instant>,
    thread: Option<Thread>,
    newest: Timed,
}

struct Thread {
    inbox: Arc<Inbox>,
    /// Takes a new period. Dropping it ends the thread and its reader.
    periods: mpsc::Sender<Duration>,
}

impl Watcher {
    /// The readings since the last sample, or else the last one again. None on a node without a driver.
    pub fn take(&mut self, settings: &Option<Settings>, interval: Duration) -> Vec<Timed> {
        if self.settings != *settings {
            *self = Self { settings: settings.clone(), ..Self::default() };
        }
        let Some(settings) = settings else { return Vec::new() };
        let period = interval.clamp(PERIODS[0], PERIODS[1]).max(interval / MOST_READINGS);
        if std::mem::replace(&mut self.period, period) != period {
            self.thread.iter().for_each(|thread| _ = thread.periods.send(period));
        }
        if self.thread.is_none() && self.looked.is_none_or(|it| it.elapsed() >= LOOKS_APART) {
            self.looked = Some(Instant::now());
            if settings.expects_driver() {
                self.thread = Thread::start(settings.clone(), period);
            }
        }
        let Some(thread) = &self.thread else { return Vec::new() };
        let mut all = std::mem::take(&mut *lock(&thread.inbox));
        match all.last() {
            Some(last) => self.newest = last.clone(),
            None if Uptime::now() - self.newest.time < self.newest.reach => {
                all.push(self.newest.clone())
            }
            None => all.push(Timed::default()),
        }
        all
    }
}

fn lock(inbox: &Inbox) -> MutexGuard<'_, Vec<Timed>> {
    inbox.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Thread {
    fn start(settings: Settings, period: Duration) -> Option<Self> {
        let (inbox, (periods, changes)) = (Arc::<Inbox>::default(), mpsc::channel());
        let own = Arc::clone(&inbox);
        (thread::Builder::new().name("gpus".into()))
            .spawn(move || watch(&settings, period, &changes, &own))
            .inspect_err(|error| tracing::warn!("cannot start the thread that reads GPUs: {error}"))
            .ok()?;
        Some(Self { inbox, periods })
    }
}

fn watch(
    settings: &Settings,
    mut period: Duration,
    changes: &mpsc::Receiver<Duration>,
    inbox: &Inbox,
) {
    let (mut reader, mut said, mut pause) = (None, String::new(), Duration::ZERO);
    loop {
        let started = reader.take().map_or_else(|| Reader::start(settings, PATIENCE), Ok);
        let read = started.and_then(|it| reader.insert(it).read());
        report(&read, &mut said);
        let has_failed = read.is_err();
        let timed = Timed {
            reading: read.unwrap_or_default().into(),
            time: Uptime::now(),
            reach: period + LATE,
        };
        let mut waiting = lock(inbox);
        waiting.truncate(2 * MOST_READINGS as usize);
        waiting.push(timed);
        drop(waiting);

        reader.take_if(|_| has_failed).into_iter().for_each(Reader::end);
        pause = match has_failed {
            true => (2 * pause.max(period)).min(LONGEST_PAUSE),
            false => until_next(SystemTime::now(), period),
        };
        match changes.recv_timeout(pause) {
            Ok(new) => period = new,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return reader.into_iter().for_each(Reader::end),
        }
    }
}

/// A card tells of the time just past, so it is read just before a sample is due.
fn until_next(now: SystemTime, period: Duration) -> Duration {
    let ahead = now.duration_since(UNIX_EPOCH).unwrap_or_default() + period / 5;
    period - Duration::from_nanos((ahead.as_nanos() % period.as_nanos()) as u64)
}

/// Logs how things stand, unless that was the last thing said.
fn report(read: &anyhow::Result<Reading>, said: &mut String) {
    let (is_well, news) = match read {
        Ok(it) if it.is_whole => (true, format!("reading GPUs: {}", it.cards.len())),
        Ok(_) => (false, "some GPUs do not answer, or do not list their processes".into()),
        Err(error) => (false, format!("GPUs are not read: {error:#}")),
    };
    match is_well {
        _ if news == *said => {}
        true => tracing::info!("{news}"),
        false => tracing::warn!("{news}"),
    }
    *said = news;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cards_are_read_shortly_before_each_tick() {
        let wait = |ms| until_next(UNIX_EPOCH + Duration::from_millis(ms), PERIODS[1]).as_millis();
        assert_eq!([5000, 5790, 5810].map(wait), [800, 10, 990]);
    }
}
