//! The threads that answer questions, and how many questions may wait for them.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use axum::http::StatusCode;
use tokio::{sync::Semaphore, task};

use crate::failure::Failure;

const MOST_WAITING: usize = 64;

/// A user's number, or none for an operator's token or certificate.
type Asker = Option<u32>;
type Counts = Arc<Mutex<HashMap<Asker, usize>>>;

pub struct Workers {
    running: Arc<Semaphore>,
    most_of_one: usize,
    asked: Counts,
}

/// A question that is waiting or running.
struct Ticket(Counts, Asker);

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut asked = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        asked.entry(self.1).and_modify(|count| *count -= 1);
        asked.retain(|_, count| *count > 0);
    }
}

impl Workers {
    pub fn new(threads: usize, most_of_one: usize) -> Self {
        Self { running: Semaphore::new(threads).into(), most_of_one, asked: Counts::default() }
    }

    /// A panic costs only this answer.
    pub async fn run<T: Send + 'static>(
        &self,
        asker: Asker,
        work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let ticket = self.ticket(asker)?;
        let turn = Arc::clone(&self.running).acquire_owned().await.map_err(anyhow::Error::from)?;
        // The thread goes on if the client hangs up, and so keeps both.
        let answer = task::spawn_blocking(move || (work(), drop((ticket, turn))).0);
        answer.await.map_err(anyhow::Error::from)?
    }

    fn ticket(&self, asker: Asker) -> Result<Ticket, Failure> {
        let mut asked = self.asked.lock().unwrap_or_else(PoisonError::into_inner);
        if asked.get(&asker) >= Some(&self.most_of_one) {
            let text = format!(
                "{} such questions of yours are being answered; try again",
                self.most_of_one
            );
            return Err(Failure(StatusCode::TOO_MANY_REQUESTS, text));
        }
        if asked.values().sum::<usize>() >= MOST_WAITING {
            return Err(Failure::busy("the server is busy; try again"));
        }
        *asked.entry(asker).or_default() += 1;
        Ok(Ticket(Arc::clone(&self.asked), asker))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_user_is_refused_past_their_share_and_the_next_is_not() {
        let workers = Workers::new(1, 2);
        let held = [1, 1].map(|uid| workers.ticket(Some(uid)).ok());
        assert_eq!([1, 2].map(|uid| workers.ticket(Some(uid)).is_ok()), [false, true]);
        drop(held);
        assert!(workers.ticket(Some(1)).is_ok());
    }
}
