//! Authentication, which follows the greeting, in both roles.
//!
//! Real peers all speak first. As a server we wait for the client's proof before giving ours, which
//! they tolerate, so that a stranger learns nothing that would let them in.

mod exchange;
mod munge;
mod ovis;

use profiler_net::munge::Munge;

pub use self::ovis::Secret;
use super::wire::{Link, LinkError};

#[derive(Clone, Debug, Default)]
pub enum Auth {
    #[default]
    None,
    Ovis(Secret),
    Munge(Munge),
}

/// What a client has proved.
#[derive(Clone, Copy, Debug)]
pub enum Proof {
    Nothing,
    Secret,
    Uid(u32),
}

impl Auth {
    /// The method's name in a greeting.
    pub fn name(&self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Ovis(_) => "ovis",
            Self::Munge(_) => "munge",
        }
    }

    pub(super) async fn as_server(&self, link: &mut Link) -> Result<Proof, LinkError> {
        match self {
            Self::None => Ok(Proof::Nothing),
            Self::Ovis(secret) => ovis::as_server(link, secret).await.map(|()| Proof::Secret),
            Self::Munge(munge) => munge::as_server(link, munge).await.map(Proof::Uid),
        }
    }

    pub(super) async fn as_client(&self, link: &mut Link) -> Result<(), LinkError> {
        match self {
            Self::None => Ok(()),
            Self::Ovis(secret) => ovis::as_client(link, secret).await,
            Self::Munge(munge) => munge::as_client(link, munge).await,
        }
    }
}
