//! Checked access to a peer's bytes. Every decoder reads through this, so none can panic.

/// A peer's bytes break the protocol. The text never quotes them unescaped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("{what} is cut short")]
    Truncated { what: &'static str },
    #[error("{what} of {size} bytes exceeds the limit of {limit}")]
    TooLarge { what: &'static str, size: usize, limit: usize },
    #[error("unknown {what} {value}")]
    Unknown { what: &'static str, value: u32 },
    #[error("{what} is invalid")]
    Invalid { what: &'static str },
    #[error("the directory is invalid: {cause}")]
    Directory { cause: String },
}

/// A named run of bytes, read by offset.
#[derive(Clone, Copy)]
pub struct View<'a> {
    what: &'static str,
    bytes: &'a [u8],
}

impl<'a> View<'a> {
    pub fn new(what: &'static str, bytes: &'a [u8]) -> Self {
        Self { what, bytes }
    }

    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// Everything from `offset` on.
    pub fn skip(self, offset: usize) -> Result<Self, Malformed> {
        Ok(Self { bytes: self.bytes.get(offset..).ok_or(self.truncated())?, ..self })
    }

    pub fn slice(self, offset: usize, len: usize) -> Result<&'a [u8], Malformed> {
        self.skip(offset)?.bytes.get(..len).ok_or(self.truncated())
    }

    pub fn array<const N: usize>(self, offset: usize) -> Result<[u8; N], Malformed> {
        self.skip(offset)?.bytes.first_chunk().copied().ok_or(self.truncated())
    }

    pub fn u8(self, offset: usize) -> Result<u8, Malformed> {
        self.array(offset).map(u8::from_be_bytes)
    }

    pub fn be32(self, offset: usize) -> Result<u32, Malformed> {
        self.array(offset).map(u32::from_be_bytes)
    }

    pub fn be64(self, offset: usize) -> Result<u64, Malformed> {
        self.array(offset).map(u64::from_be_bytes)
    }

    pub fn le32(self, offset: usize) -> Result<u32, Malformed> {
        self.array(offset).map(u32::from_le_bytes)
    }

    /// A size, count or offset in a set image.
    pub fn le_size(self, offset: usize) -> Result<usize, Malformed> {
        Ok(self.le32(offset)? as usize)
    }

    /// The bytes that follow their big-endian count.
    pub fn sized(self, offset: usize) -> Result<&'a [u8], Malformed> {
        self.slice(offset + 4, self.be32(offset)? as usize)
    }

    /// The bytes that follow their one-byte count.
    pub fn counted(self, offset: usize) -> Result<&'a [u8], Malformed> {
        self.slice(offset + 1, self.u8(offset)?.into())
    }

    fn truncated(self) -> Malformed {
        Malformed::Truncated { what: self.what }
    }
}

/// The C string at the start of `bytes`.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

pub fn c_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(until_nul(bytes)).into_owned()
}

/// Appends what [`View::sized`] reads.
pub fn put_sized(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend((bytes.len() as u32).to_be_bytes());
    out.extend(bytes);
}

/// Appends what [`View::counted`] reads: at most 254 bytes of `text`, and a NUL.
pub fn put_counted(out: &mut Vec<u8>, text: &str) {
    let text = &text[..text.floor_char_boundary(254)];
    out.push(text.len() as u8 + 1);
    out.extend(text.bytes());
    out.push(0);
}
