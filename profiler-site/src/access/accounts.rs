//! Users' names and numbers, and which of them are operators, by this host's user database.

use std::{
    collections::HashMap,
    ffi::CString,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use nix::unistd::{Gid, Group, User, getgrouplist};
use tokio::{sync::Semaphore, task, time::timeout};

use super::viewer::{Identity, Viewer};
use crate::settings::Operators;

/// A change of a user's groups holds after this long.
const MEMORY: Duration = Duration::from_secs(60);
const PATIENCE: Duration = Duration::from_secs(5);

/// Each call blocks a thread until the directory answers.
static CALLS: Semaphore = Semaphore::const_new(8);

pub struct Accounts {
    operators: Arc<Operators>,
    known: Mutex<HashMap<u32, (Instant, Viewer)>>,
}

impl Accounts {
    pub fn new(operators: Operators) -> Self {
        Self { operators: operators.into(), known: Mutex::default() }
    }

    /// While the user database does not answer, they are no operator.
    pub async fn viewer(&self, Identity(uid): Identity) -> Viewer {
        let Some(uid) = uid else {
            return Viewer { uid, name: "operator".into(), is_operator: true };
        };
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, viewer)) = known().get(&uid).filter(|it| it.0.elapsed() < MEMORY) {
            return viewer.clone();
        }
        let operators = Arc::clone(&self.operators);
        let found = ask(move || Some(look_up(uid, &operators))).await;
        let viewer = found.unwrap_or(Viewer {
            uid: Some(uid),
            name: uid.to_string(),
            is_operator: uid == 0,
        });
        let mut known = known();
        known.retain(|_, it| it.0.elapsed() < MEMORY);
        known.insert(uid, (Instant::now(), viewer.clone()));
        viewer
    }
}

pub async fn uid_of(name: String) -> Option<u32> {
    ask(move || Some(User::from_name(&name).ok()??.uid.as_raw())).await
}

async fn ask<T: Send + 'static>(work: impl FnOnce() -> Option<T> + Send + 'static) -> Option<T> {
    let call = async {
        let permit = CALLS.acquire().await.ok()?;
        task::spawn_blocking(move || (work(), drop(permit)).0).await.ok()?
    };
    timeout(PATIENCE, call).await.ok()?
}

fn look_up(uid: u32, Operators { users, groups }: &Operators) -> Viewer {
    let user = User::from_uid(uid.into()).ok().flatten();
    let name = user.as_ref().map_or(uid.to_string(), |it| it.name.clone());
    let gid_of = |group: &String| {
        group.parse().map(Gid::from_raw).ok().or_else(|| Some(Group::from_name(group).ok()??.gid))
    };
    let is_member = || {
        let user = user.filter(|_| !groups.is_empty())?;
        let own = getgrouplist(&CString::new(user.name).ok()?, user.gid).ok()?;
        groups.iter().filter_map(gid_of).find(|gid| own.contains(gid))
    };
    let is_listed = users.iter().any(|it| *it == name || it.parse() == Ok(uid));
    Viewer { uid: Some(uid), is_operator: uid == 0 || is_listed || is_member().is_some(), name }
}
