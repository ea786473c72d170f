//! Who may read, and how slowly.

use std::time::Duration;

use crate::ldms::auth::Auth;

#[derive(Clone, Debug)]
pub struct Access {
    pub auth: Auth,
    /// The users besides root who see every set under munge.
    pub aggregators: Vec<u32>,
    /// For each step of the handshake, and for taking each reply.
    pub patience: Duration,
    /// How long a client that awaits neither changes nor pushes may be silent. One connection of
    /// an aggregator's rail can be that, and closing it ends the whole rail.
    pub idle: Duration,
}

impl Default for Access {
    fn default() -> Self {
        let (patience, idle) = (Duration::from_secs(60), Duration::from_secs(24 * 3600));
        Self { auth: Auth::None, aggregators: Vec::new(), patience, idle }
    }
}
