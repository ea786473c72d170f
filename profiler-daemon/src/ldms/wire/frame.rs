//! Frames, the lowest layer: a 20-byte header and a body that depends on the kind.

use bytes::{Buf, BufMut, BytesMut};

use crate::ldms::bytes::{Malformed, View, c_text, put_sized};

const HEADER: usize = 20;
const TRANSPORT_VERSION: [u8; 4] = [1, 3, 1, 0];
const SIGNATURE: [u8; 8] = *b"SOCKET\0\0";
const ACCESS_READ: u32 = 2;

const CONNECT: u16 = 1;
const MESSAGE: u16 = 2;
const SHARE: u16 = 3;
const READ: u16 = 4;
const READ_REPLY: u16 = 5;
const ACCEPT: u16 = 8;
const REJECT: u16 = 9;
const ACKNOWLEDGE: u16 = 10;

/// What pairs a read with its reply. A real reader aborts if either token differs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReadTokens {
    pub sequence: u32,
    pub context: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frame {
    Connect {
        greeting: Vec<u8>,
    },
    Accept {
        greeting: Vec<u8>,
    },
    Reject {
        reason: String,
    },
    Acknowledge,
    Message(Vec<u8>),
    /// Lets the peer read `size` bytes, which it addresses from `base`.
    Share {
        region: u32,
        base: u64,
        size: u32,
        payload: Vec<u8>,
    },
    Read {
        tokens: ReadTokens,
        region: u32,
        address: u64,
        len: u32,
    },
    /// Status 0 is success.
    ReadReply {
        tokens: ReadTokens,
        status: u16,
        bytes: Vec<u8>,
    },
}

impl Frame {
    pub const UNKNOWN_REGION: u16 = 17;
    pub const OUT_OF_RANGE: u16 = 18;

    /// Removes the first frame from `buffer`, if all of it has arrived.
    pub fn take(buffer: &mut BytesMut, limit: usize) -> Result<Option<Self>, Malformed> {
        let Ok(size) = View::new("a frame", buffer).be32(4) else { return Ok(None) };
        let size = size as usize;
        if size > limit {
            return Err(Malformed::TooLarge { what: "a frame", size, limit });
        }
        let Some(bytes) = buffer.get(..size) else { return Ok(None) };
        let frame = Self::decode(View::new("a frame", bytes))?;
        buffer.advance(size);
        Ok(Some(frame))
    }

    fn decode(frame: View) -> Result<Self, Malformed> {
        let tokens = ReadTokens { sequence: frame.be32(8)?, context: frame.be64(12)? };
        Ok(match u16::from_be_bytes(frame.array(0)?) {
            CONNECT => {
                // The last two bytes of the version vary between compatible peers.
                if frame.slice(20, 2)? != &TRANSPORT_VERSION[..2] || frame.array(24)? != SIGNATURE {
                    return Err(Malformed::Invalid {
                        what: "the transport's version or signature",
                    });
                }
                Self::Connect { greeting: frame.sized(32)?.to_vec() }
            }
            ACCEPT => Self::Accept { greeting: frame.sized(20)?.to_vec() },
            REJECT => Self::Reject { reason: c_text(frame.sized(20)?) },
            ACKNOWLEDGE => Self::Acknowledge,
            MESSAGE => Self::Message(frame.sized(20)?.to_vec()),
            SHARE => Self::Share {
                region: frame.be32(20)?,
                base: frame.be64(28)?,
                size: frame.be32(36)?,
                payload: frame.skip(40)?.bytes().to_vec(),
            },
            READ => Self::Read {
                tokens,
                region: frame.be32(20)?,
                address: frame.be64(24)?,
                len: frame.be32(32)?,
            },
            READ_REPLY => {
                let status = u16::from_be_bytes(frame.array(20)?);
                let bytes = if status == 0 { frame.sized(32)?.to_vec() } else { Vec::new() };
                Self::ReadReply { tokens, status, bytes }
            }
            kind => return Err(Malformed::Unknown { what: "frame kind", value: kind.into() }),
        })
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = vec![0; HEADER];
        let kind = self.put_body(&mut out);
        let tokens = match self {
            Self::Read { tokens, .. } | Self::ReadReply { tokens, .. } => *tokens,
            _ => ReadTokens::default(),
        };
        let size = out.len() as u32;
        let mut header = &mut out[..HEADER];
        header.put_u16(kind);
        header.put_u16(0);
        header.put_u32(size);
        header.put_u32(tokens.sequence);
        header.put_u64(tokens.context);
        out
    }

    /// Returns the frame's kind.
    fn put_body(&self, out: &mut Vec<u8>) -> u16 {
        match self {
            Self::Connect { greeting } => {
                out.extend(TRANSPORT_VERSION);
                out.extend(SIGNATURE);
                put_sized(out, greeting);
                CONNECT
            }
            Self::Accept { greeting } => {
                put_sized(out, greeting);
                ACCEPT
            }
            Self::Reject { reason } => {
                put_sized(out, format!("{reason}\0").as_bytes());
                REJECT
            }
            Self::Acknowledge => {
                put_sized(out, &[]);
                ACKNOWLEDGE
            }
            Self::Message(message) => {
                put_sized(out, message);
                MESSAGE
            }
            Self::Share { region, base, size, payload } => {
                out.put_u32(*region);
                out.put_u32(ACCESS_READ);
                out.put_u64(*base);
                out.put_u32(*size);
                out.extend(payload);
                SHARE
            }
            Self::Read { region, address, len, .. } => {
                out.put_u32(*region);
                out.put_u64(*address);
                out.put_u32(*len);
                READ
            }
            Self::ReadReply { status, bytes, .. } => {
                out.put_u16(*status);
                out.put_bytes(0, 10);
                put_sized(out, bytes);
                READ_REPLY
            }
        }
    }
}
