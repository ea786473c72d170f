//! The greeting in connect and accept frames: the protocol version and the auth method.

use crate::ldms::{
    bytes::{Malformed, View, c_text},
    image::VERSION,
};

const AUTH_SIZE: usize = 16;

/// LDMS 4.5 appends a description of its *rail*, a bundle of connections. That is ignored and never
/// sent: each connection stands alone, which every version accepts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Greeting {
    pub version: [u8; 4],
    pub auth: String,
}

impl Greeting {
    pub fn new(auth: &str) -> Self {
        Self { version: VERSION, auth: auth.to_owned() }
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let greeting = View::new("the greeting", bytes);
        // LDMS 4.4 stops after the method's NUL.
        let auth = greeting.skip(4)?.bytes();
        Ok(Self { version: greeting.array(0)?, auth: c_text(&auth[..auth.len().min(AUTH_SIZE)]) })
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = [&self.version, self.auth.as_bytes()].concat();
        out.resize(4 + AUTH_SIZE, 0);
        out
    }

    /// Why `peer` cannot talk to us, in the words of a real server.
    pub fn mismatch(&self, peer: &Self) -> Option<&'static str> {
        if self.version != peer.version {
            Some("Version mismatch")
        } else if self.auth != peer.auth {
            Some("Auth mismatch")
        } else {
            None
        }
    }
}
