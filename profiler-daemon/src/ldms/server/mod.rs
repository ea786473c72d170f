//! The producer: accepts readers and gives each a task, so that a bad one costs only its own.

mod regions;
mod session;
mod subscription;

use std::{sync::Arc, time::Duration};

use tokio::{net::TcpListener, task::JoinSet};
use tracing::{debug, warn};

use super::{Settings, sets::Catalog, wire::LinkError};
use crate::snapshot::Snapshots;

/// A node has a few aggregators, each with a few connections.
pub const MAX_CONNECTIONS: usize = 256;

/// Offers the sets of the newest snapshot. Ends, closing every connection, when it is dropped or
/// `snapshots` closes.
pub async fn serve(listener: TcpListener, settings: Settings, mut snapshots: Snapshots) {
    let catalog = Arc::new(Catalog::new(settings, snapshots.clone()));
    let mut sessions = JoinSet::new();
    // Whoever can connect can cause refusals, so only the first in a sample interval is logged.
    let mut warned = false;
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            changed = snapshots.changed() => {
                if changed.is_err() {
                    return;
                }
                warned = false;
                continue;
            }
        };
        while sessions.try_join_next().is_some() {}
        let refusal = match accepted {
            Ok((stream, peer)) if sessions.len() < MAX_CONNECTIONS => {
                let session = session::run(stream, catalog.clone(), snapshots.clone());
                sessions.spawn(async move {
                    match session.await {
                        Ok(()) | Err(LinkError::Closed) => {}
                        Err(error) => debug!("dropped the LDMS connection from {peer}: {error}"),
                    }
                });
                continue;
            }
            Ok((_, peer)) => format!("{MAX_CONNECTIONS} are open, and {peer} wanted another"),
            Err(error) => {
                // Out of file descriptors, say: trying again at once would spin.
                tokio::time::sleep(Duration::from_millis(100)).await;
                error.to_string()
            }
        };
        if !std::mem::replace(&mut warned, true) {
            warn!("cannot accept an LDMS connection: {refusal}");
        }
    }
}
