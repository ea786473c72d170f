//! Browsers' sessions. They are in memory, so a full disk shuts nobody out and a backup holds no secret.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use async_trait::async_trait;
use tower_sessions::{
    Expiry, SessionManagerLayer, SessionStore,
    cookie::{
        SameSite,
        time::{Duration, OffsetDateTime},
    },
    session::{Id, Record},
    session_store::Result,
};

/// From signing in.
const LIFE: Duration = Duration::hours(12);
/// A user's oldest goes.
const MOST_OF_ONE: usize = 16;

/// `is_secure` keeps the cookie from plain HTTP.
pub fn layer(is_secure: bool) -> SessionManagerLayer<Sessions> {
    SessionManagerLayer::new(Sessions::default())
        .with_name("iolens")
        .with_secure(is_secure)
        // A link to a job in a mail must open it.
        .with_same_site(SameSite::Lax)
        .with_expiry(Expiry::OnInactivity(LIFE))
}

/// The library's own store never forgets one.
#[derive(Clone, Debug, Default)]
pub struct Sessions(Arc<Mutex<HashMap<Id, Record>>>);

impl Sessions {
    fn all(&self) -> MutexGuard<'_, HashMap<Id, Record>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl SessionStore for Sessions {
    async fn create(&self, record: &mut Record) -> Result<()> {
        self.save(record).await
    }

    async fn save(&self, record: &Record) -> Result<()> {
        let (mut all, now) = (self.all(), OffsetDateTime::now_utc());
        all.retain(|_, it| it.expiry_date > now);
        let own = Vec::from_iter(all.values().filter(|it| it.data == record.data));
        let oldest = own.iter().min_by_key(|it| it.expiry_date).map(|it| it.id);
        if let Some(id) = oldest.filter(|_| own.len() >= MOST_OF_ONE) {
            all.remove(&id);
        }
        all.insert(record.id, record.clone());
        Ok(())
    }

    async fn load(&self, id: &Id) -> Result<Option<Record>> {
        Ok(self.all().get(id).filter(|it| it.expiry_date > OffsetDateTime::now_utc()).cloned())
    }

    async fn delete(&self, id: &Id) -> Result<()> {
        self.all().remove(id);
        Ok(())
    }
}
