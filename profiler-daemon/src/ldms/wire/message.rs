//! Requests and replies, which travel in message frames.

use bytes::BufMut;

use super::Frame;
use crate::ldms::bytes::{Malformed, View, c_text, put_sized};

const HEADER: usize = 16;

const LIST: u32 = 0;
const UNSUBSCRIBE: u32 = 1;
const LOOKUP: u32 = 2;
const AUTH: u32 = 6;
const CANCEL_PUSH: u32 = 7;
const DIRECTORY: u32 = 0x101;
const UNSUBSCRIBED: u32 = 0x102;
const DIRECTORY_CHANGE: u32 = 0x103;
const LOOKUP_FAILED: u32 = 0x104;
const PUSH: u32 = 0x108;

const PUSHED: u32 = 0x1000_0000;
const PUSHED_LAST: u32 = 0x2000_0000;
const PUSHED_MORE: u32 = 0x8000_0000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Removed = 1,
    Added = 2,
    Info = 3,
}

/// A reply carries the token of its request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    List {
        token: u64,
        subscribe: bool,
    },
    Unsubscribe {
        token: u64,
    },
    /// Flags 0 ask for the set of exactly this name. Success is a [`super::Found`].
    Lookup {
        token: u64,
        flags: u32,
        name: String,
    },
    /// A step of authentication.
    Auth(Vec<u8>),
    /// Answered by a last `Push`.
    CancelPush {
        set_token: u64,
    },
    /// Bytes of the set that the reader calls `reader_token`. With `more`, the sample continues.
    Push {
        reader_token: u64,
        last: bool,
        more: bool,
        offset: u32,
        bytes: Vec<u8>,
    },
    /// One part of the answer to `List`.
    Directory {
        token: u64,
        errno: u32,
        more: bool,
        json: Vec<u8>,
    },
    Unsubscribed {
        token: u64,
    },
    DirectoryChange {
        token: u64,
        change: Change,
        json: Vec<u8>,
    },
    LookupFailed {
        token: u64,
        errno: u32,
    },
    /// Streams, quotas, configuration and the like, which metric sets do without.
    Other {
        token: u64,
        command: u32,
    },
}

impl Message {
    /// The flags of a lookup.
    pub const BY_SCHEMA: u32 = 1;
    pub const BY_PATTERN: u32 = 2;

    pub fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let message = View::new("a message", bytes);
        let token = message.be64(0)?;
        let json = || Ok(message.skip(32)?.bytes().to_vec());
        Ok(match message.be32(8)? {
            LIST => Self::List { token, subscribe: message.be32(16)? & 1 != 0 },
            UNSUBSCRIBE => Self::Unsubscribe { token },
            LOOKUP => {
                Self::Lookup { token, flags: message.be32(16)?, name: c_text(message.sized(20)?) }
            }
            AUTH => Self::Auth(message.sized(16)?.to_vec()),
            CANCEL_PUSH => Self::CancelPush { set_token: message.be64(16)? },
            PUSH => Self::Push {
                reader_token: message.be64(20)?,
                last: message.be32(28)? & PUSHED_LAST != 0,
                more: message.be32(28)? & PUSHED_MORE != 0,
                offset: message.be32(32)?,
                bytes: message.sized(36)?.to_vec(),
            },
            DIRECTORY => match message.be32(16)? {
                0 => {
                    Self::Directory { token, errno: 0, more: message.be32(24)? != 0, json: json()? }
                }
                errno => Self::Directory { token, errno, more: false, json: Vec::new() },
            },
            UNSUBSCRIBED => Self::Unsubscribed { token },
            DIRECTORY_CHANGE => {
                let change = match message.be32(20)? {
                    1 => Change::Removed,
                    2 => Change::Added,
                    3 => Change::Info,
                    value => return Err(Malformed::Unknown { what: "directory change", value }),
                };
                Self::DirectoryChange { token, change, json: json()? }
            }
            LOOKUP_FAILED => Self::LookupFailed { token, errno: message.be32(16)? },
            command => Self::Other { token, command },
        })
    }

    pub fn frame(&self) -> Frame {
        let mut out = vec![0; HEADER];
        let mut body = |words: &[u32], tail: Option<&[u8]>| {
            words.iter().for_each(|&word| out.put_u32(word));
            tail.into_iter().for_each(|tail| put_sized(&mut out, tail));
        };
        let halves = |token: &u64| [(token >> 32) as u32, *token as u32];
        let (token, command) = match self {
            Self::Auth(data) => {
                body(&[], Some(data));
                (&0, AUTH)
            }
            Self::CancelPush { set_token } => {
                body(&halves(set_token), None);
                (&0, CANCEL_PUSH)
            }
            Self::Push { reader_token, last, more, offset, bytes } => {
                let [high, low] = halves(reader_token);
                let flag = |on: &bool, flag| if *on { flag } else { 0 };
                let flags = PUSHED | flag(last, PUSHED_LAST) | flag(more, PUSHED_MORE);
                body(&[0, high, low, flags, *offset], Some(bytes));
                (&0, PUSH)
            }
            Self::List { token, subscribe } => {
                body(&[(*subscribe).into()], None);
                (token, LIST)
            }
            Self::Unsubscribe { token } => (token, UNSUBSCRIBE),
            Self::Lookup { token, flags, name } => {
                body(&[*flags], Some(format!("{name}\0").as_bytes()));
                (token, LOOKUP)
            }
            Self::Directory { token, errno, more, json } => {
                body(&[*errno, 0, (*more).into()], Some(json));
                (token, DIRECTORY)
            }
            Self::Unsubscribed { token } => {
                body(&[0], None);
                (token, UNSUBSCRIBED)
            }
            Self::DirectoryChange { token, change, json } => {
                body(&[0, *change as u32, 0], Some(json));
                (token, DIRECTORY_CHANGE)
            }
            Self::LookupFailed { token, errno } => {
                body(&[*errno], None);
                (token, LOOKUP_FAILED)
            }
            Self::Other { token, command } => (token, *command),
        };
        let size = out.len() as u32;
        let mut header = &mut out[..HEADER];
        header.put_u64(*token);
        header.put_u32(command);
        header.put_u32(size);
        Frame::Message(out)
    }
}
