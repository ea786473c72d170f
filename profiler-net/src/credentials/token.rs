//! The operators' bearer token.

use std::path::Path;

use anyhow::{Context, ensure};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::files::{self, Readers};

/// A shorter token could be guessed.
const MIN_BYTES: usize = 16;
const MAX_BYTES: usize = 4096;

/// Only a digest is kept, so that a comparison does not tell the token's length either.
#[derive(PartialEq)]
pub struct Token([u8; 32]);

impl Token {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        Ok(Self(Sha256::digest(text(path)?).into()))
    }

    pub fn is(&self, presented: &str) -> bool {
        self.0.ct_eq(&Sha256::digest(presented)).into()
    }
}

fn text(path: &Path) -> anyhow::Result<String> {
    let bytes = files::read(path, Readers::Owner)?;
    let token = bytes.trim_ascii();
    ensure!(
        (MIN_BYTES..=MAX_BYTES).contains(&token.len()) && token.iter().all(u8::is_ascii_graphic),
        "expected one line of {MIN_BYTES} to {MAX_BYTES} ASCII characters without spaces; \
             make one with `openssl rand -hex 32`"
    );
    Ok(String::from_utf8_lossy(token).into())
}

/// For a client to present.
pub fn read_token(path: &Path) -> anyhow::Result<String> {
    text(path).with_context(|| format!("cannot use {}", path.display()))
}
