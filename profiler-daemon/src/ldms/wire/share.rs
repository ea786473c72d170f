//! The payloads of share frames: the answer to a lookup, and a request for pushes.

use bytes::BufMut;

use super::directory::Info;
use crate::ldms::bytes::{Malformed, View, c_text, put_counted};

const LOOKUP: u32 = 1;
const PUSH: u32 = 2;
/// Push, and do so after every change.
const PUSH_CHANGES: u32 = 3;

/// A set that a lookup found. The shared region is its whole image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    /// The lookup's token.
    pub token: u64,
    pub set_token: u64,
    /// Whether another match follows.
    pub more: bool,
    pub meta_size: u32,
    pub data_size: u32,
    pub metrics: u32,
    pub blocks: u32,
    pub schema: String,
    pub name: String,
    pub info: Vec<Info>,
}

impl Found {
    pub fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let payload = View::new("a lookup's answer", bytes);
        match payload.be32(8)? {
            LOOKUP => {}
            value => return Err(Malformed::Unknown { what: "kind of share", value }),
        }
        let mut rest = payload.skip(48)?;
        // A count of zero ends the strings.
        let mut next = || -> Result<Option<String>, Malformed> {
            let text = rest.counted(0)?;
            rest = rest.skip(1 + text.len())?;
            Ok((!text.is_empty()).then(|| c_text(text)))
        };
        let schema = next()?.unwrap_or_default();
        let name = next()?.unwrap_or_default();
        let mut info = Vec::new();
        while let Some(key) = next()? {
            info.push(Info { key, value: next()?.unwrap_or_default() });
        }
        Ok(Self {
            token: payload.be64(0)?,
            set_token: payload.be64(16)?,
            more: payload.be32(24)? != 0,
            meta_size: payload.be32(28)?,
            data_size: payload.be32(32)?,
            metrics: payload.be32(36)?,
            blocks: payload.be32(44)?,
            schema,
            name,
            info,
        })
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        out.put_u64(self.token);
        out.put_u32(LOOKUP);
        out.put_u32(0);
        out.put_u64(self.set_token);
        for word in [self.more.into(), self.meta_size, self.data_size, self.metrics, 0, self.blocks]
        {
            out.put_u32(word);
        }
        let info = self.info.iter().flat_map(|info| [&info.key, &info.value]);
        for text in [&self.schema, &self.name].into_iter().chain(info) {
            put_counted(&mut out, text);
        }
        // One zero ends the strings; real readers look a little past it.
        out.put_bytes(0, 17);
        // The one field that real peers leave in their native order.
        let size = out.len() as u32;
        out[12..16].copy_from_slice(&size.to_le_bytes());
        out
    }
}

/// A reader's wish to be sent every sample of a set that it has looked up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PushRequest {
    pub set_token: u64,
    pub reader_token: u64,
}

impl PushRequest {
    pub fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let payload = View::new("a request for pushes", bytes);
        match payload.be32(8)? {
            PUSH => Ok(Self { set_token: payload.be64(16)?, reader_token: payload.be64(24)? }),
            value => Err(Malformed::Unknown { what: "kind of share", value }),
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = vec![0; 8];
        out.put_u32(PUSH);
        out.put_u32(36);
        out.put_u64(self.set_token);
        out.put_u64(self.reader_token);
        out.put_u32(PUSH_CHANGES);
        out
    }
}
