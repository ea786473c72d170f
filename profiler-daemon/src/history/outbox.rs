//! What the sender asks of the history.

use profiler_records::{
    record::Record,
    store::{Backlog, Unsent},
};

use super::{answers::Error, handle::History};

/// Finished records in one round.
const AT_ONCE: usize = 256;

impl History {
    /// Waits until something has been saved since the last time.
    pub async fn next_save(&self) {
        self.saved.notified().await;
    }

    pub async fn unsent(&self) -> Result<(Vec<Unsent>, Backlog), Error> {
        self.read(|recorder| recorder.archive()?.unsent(AT_ONCE)).await
    }

    pub async fn meet_server(&self, server: String) -> Result<(), Error> {
        self.read(move |recorder| recorder.archive()?.with_store(|it| it.meet_server(&server)))
            .await
    }

    /// None if it is damaged or gone.
    pub async fn to_send(&self, id: String) -> Result<Option<Record>, Error> {
        match self.load(id, None).await {
            Err(Error::Damaged(_) | Error::NotFound) => Ok(None),
            found => found.map(Some),
        }
    }

    pub async fn was_sent(&self, unsent: Unsent) -> Result<(), Error> {
        self.read(move |recorder| recorder.archive()?.with_store(|it| it.was_sent(&unsent))).await
    }
}
