//! The producer: accepts readers and gives each a task, so that a bad one costs only its own.

mod access;
mod pushes;
mod regions;
mod seats;
mod session;
mod subscription;
mod view;

use std::{sync::Arc, time::Duration};

use profiler_net::{log_limit::LogLimit, sockets::Port};
use tokio::{net::TcpListener, time::timeout};

use self::seats::Seats;
pub use self::{access::Access, seats::MAX_CONNECTIONS};
use super::{
    sets::{Catalog, Settings},
    wire::LinkError,
};
use crate::snapshot::Snapshots;

static LOG: LogLimit = LogLimit::new();

/// Offers the sets of the newest snapshot, until it is dropped. That closes every connection.
pub async fn serve(
    listener: TcpListener,
    (settings, access): (Settings, Access),
    snapshots: Snapshots,
) {
    let (catalog, access) = (Arc::new(Catalog::new(settings, snapshots.clone())), Arc::new(access));
    let (port, mut seats) = (Port::new(listener), Seats::default());
    loop {
        let (stream, peer, outbox) = match port.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                LOG.warn(format_args!("cannot accept an LDMS connection: {error}"));
                // Out of file descriptors, say: trying again at once would spin.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        if let Some(evicted) = seats.make_room().await {
            LOG.warn(format_args!(
                "dropped the LDMS connection from {evicted}: {MAX_CONNECTIONS} were open"
            ));
        }
        let (access, catalog, snapshots) = (access.clone(), catalog.clone(), snapshots.clone());
        seats.spawn(peer, |seat| async move {
            let ended = session::run(stream, &seat, &access, catalog, snapshots).await;
            match &ended {
                Ok(()) | Err(LinkError::Closed) => {}
                Err(error) => {
                    LOG.warn(format_args!("dropped the LDMS connection from {peer}: {error}"));
                }
            }
            if !matches!(ended, Err(LinkError::Timeout(_))) {
                // The last reply may say why it was refused. What is not taken by then is dropped.
                let _ = timeout(access.patience, outbox.deliver()).await;
            }
        });
    }
}
