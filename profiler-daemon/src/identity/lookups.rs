//! Runs whatever may block on a bounded set of threads.
//!
//! A blocked read cannot be cancelled, so each lane may hold only a few threads: one user's stopped
//! FUSE server then costs that user's names alone.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError},
    thread,
    time::{Duration, Instant},
};

const THREADS: usize = 16;
const THREADS_PER_LANE: usize = 2;
const QUEUED: usize = 8192;
const QUEUED_PER_LANE: usize = 1024;
const RETRY: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    /// The user database.
    Accounts,
    /// The processes of jobs.
    Jobs,
    /// What this user controls.
    User(u32),
}

/// An answer that may be yet to come. The work is skipped once every clone is dropped.
#[derive(Clone, Debug)]
pub struct Lookup<T>(Arc<OnceLock<Option<T>>>);

impl<T> Lookup<T> {
    pub fn is_done(&self) -> bool {
        self.0.get().is_some()
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.0.get(), Some(None))
    }

    pub fn get(&self) -> Option<&T> {
        self.0.get()?.as_ref()
    }
}

#[derive(Default)]
pub struct Lookups(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    lanes: HashMap<Lane, Queue>,
    threads: usize,
    /// Tasks that wait or run.
    tasks: usize,
    is_closed: bool,
}

#[derive(Default)]
struct Queue {
    /// In the order in which they are due.
    waiting: VecDeque<(Instant, Task)>,
    running: usize,
}

/// Tells whether it is done.
type Task = Box<dyn FnMut() -> bool + Send>;

impl Lookups {
    /// Calls `find` until it answers, at most `tries` times, telling it which try is the last.
    /// If the queue is full, the lookup has failed.
    pub fn start<T: Send + Sync + 'static>(
        &self,
        lane: Lane,
        tries: u32,
        find: impl Fn(bool) -> Option<T> + Send + 'static,
    ) -> Lookup<T> {
        self.start_while(lane, tries, || true, find)
    }

    /// The same, but a try is also the last once `can_succeed` is false.
    pub fn start_while<T: Send + Sync + 'static>(
        &self,
        lane: Lane,
        mut tries: u32,
        can_succeed: impl Fn() -> bool + Send + 'static,
        find: impl Fn(bool) -> Option<T> + Send + 'static,
    ) -> Lookup<T> {
        let mut state = self.0.lock();
        let waiting = state.lanes.get(&lane).map_or(0, |queue| queue.waiting.len());
        if state.tasks >= QUEUED || waiting >= QUEUED_PER_LANE {
            return Lookup(Arc::new(None.into()));
        }
        let answer = Arc::new(OnceLock::new());
        let wanted = Arc::downgrade(&answer);
        let task = move || {
            let Some(answer) = wanted.upgrade() else { return true };
            tries = if can_succeed() { tries.saturating_sub(1) } else { 0 };
            let found = find(tries == 0);
            (found.is_some() || tries == 0) && answer.set(found).is_ok()
        };
        state.lanes.entry(lane).or_default().push(Instant::now(), Box::new(task));
        state.tasks += 1;
        if state.threads < state.tasks.min(state.lanes.len() * THREADS_PER_LANE).min(THREADS) {
            let shared = Arc::clone(&self.0);
            match thread::Builder::new().name("lookup".into()).spawn(move || shared.work()) {
                Ok(_) => state.threads += 1,
                Err(error) => tracing::debug!("cannot start a thread to look up names: {error}"),
            }
        }
        self.0.changed.notify_one();
        Lookup(answer)
    }
}

impl Drop for Lookups {
    /// Joins no thread, since one may be blocked for good.
    fn drop(&mut self) {
        self.0.lock().is_closed = true;
        self.0.changed.notify_all();
    }
}

impl Queue {
    fn push(&mut self, due: Instant, task: Task) {
        self.waiting.insert(self.waiting.partition_point(|it| it.0 <= due), (due, task));
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self) {
        while let Some((lane, mut task)) = self.next() {
            let is_done = task();
            let mut state = self.lock();
            state.tasks -= usize::from(is_done);
            let queue = state.lanes.entry(lane).or_default();
            queue.running -= 1;
            if !is_done {
                queue.push(Instant::now() + RETRY, task);
            } else if queue.running == 0 && queue.waiting.is_empty() {
                state.lanes.remove(&lane);
            }
        }
    }

    fn next(&self) -> Option<(Lane, Task)> {
        let mut state = self.lock();
        while !state.is_closed {
            let open = state.lanes.iter_mut().filter(|(_, queue)| queue.running < THREADS_PER_LANE);
            let first = open
                .filter_map(|(&lane, queue)| Some((queue.waiting.front()?.0, lane, queue)))
                .min_by_key(|it| it.0);
            let Some((due, lane, queue)) = first else {
                state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            let wait = due.saturating_duration_since(Instant::now());
            if wait.is_zero() {
                queue.running += 1;
                // This thread may now block, so another must take over the waiting.
                self.changed.notify_one();
                return Some((lane, queue.waiting.pop_front()?.1));
            }
            state =
                self.changed.wait_timeout(state, wait).unwrap_or_else(PoisonError::into_inner).0;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use std::sync::RwLock;

    use super::*;
    use crate::identity::tests::wait_until;

    #[test]
    fn one_users_blocked_lookups_stop_no_others_and_leak_no_threads() {
        let (lookups, gate) = (Lookups::default(), Arc::new(RwLock::new(())));
        let closed = gate.write().unwrap();
        let blocked: Vec<_> = (0..3 * QUEUED_PER_LANE)
            .map(|_| Arc::clone(&gate))
            .map(|gate| lookups.start(Lane::User(1), 1, move |_| gate.read().ok().map(drop)))
            .collect();
        let other = lookups.start(Lane::User(2), 1, |_| Some(7));
        wait_until(|| other.get() == Some(&7));
        assert!(lookups.0.lock().threads <= 2 * THREADS_PER_LANE);
        assert!(!blocked[0].is_done() && blocked.last().unwrap().has_failed());
        drop(closed);
        wait_until(|| lookups.0.lock().lanes.is_empty());
        assert!(blocked[0].get().is_some());
    }

    #[test]
    fn a_lookup_is_tried_again() {
        let lookups = Lookups::default();
        let late = lookups.start(Lane::Jobs, 3, |is_last| is_last.then_some(7));
        wait_until(|| late.get() == Some(&7));
    }
}
