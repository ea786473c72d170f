//! Keeps the LDMS port open. Its trouble never costs the other outputs anything.

use std::{net::SocketAddr, time::Duration};

use tokio::{net::TcpListener, time::sleep};

use crate::{cli::service::listen, identity, ldms, snapshot::Snapshots};

const PAUSE: Duration = Duration::from_secs(5);

pub async fn open(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let listener = listen(address, "--ldms").await?;
    tracing::info!("ldms listening on {}", listener.local_addr()?);
    Ok(listener)
}

/// If the producer `follows_host`, its sets are made anew when the node gets another name.
pub async fn serve(
    (mut address, mut listener): (SocketAddr, Option<TcpListener>),
    (settings, follows_host): ((ldms::Settings, ldms::Access), bool),
    snapshots: Snapshots,
) {
    let (mut sets, access) = settings;
    loop {
        if let Some(listener) = listener.take() {
            address = listener.local_addr().unwrap_or(address);
            let renamed = async {
                while !follows_host || identity::host_name() == sets.host {
                    sleep(PAUSE).await;
                }
            };
            tokio::select! {
                () = ldms::serve(listener, (sets.clone(), access.clone()), snapshots.clone()) => {}
                () = renamed => {}
            }
        } else {
            sleep(PAUSE).await;
        }
        if follows_host {
            sets.host = identity::host_name();
        }
        listener = open(address).await.ok();
    }
}
