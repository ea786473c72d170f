//! LDMS over its `sock` transport, as a producer and as a reader.
//!
//! `wire` and `image` are the formats and know nothing of iolens. `sets` turns snapshots into
//! metric sets and `server` offers them. `client` fetches sets and `print` shows them.
//! `auth` serves both roles.

mod auth;
mod bytes;
pub mod client;
pub mod image;
pub mod print;
mod server;
mod sets;
pub mod wire;

pub use self::{
    auth::{Auth, Secret},
    bytes::Malformed,
    server::{Access, MAX_CONNECTIONS, serve},
    sets::{Ownership, Settings},
};

/// Not ldmsd's, which many nodes run too.
pub const DEFAULT_PORT: u16 = 9477;
