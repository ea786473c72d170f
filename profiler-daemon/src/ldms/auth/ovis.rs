//! Auth `ovis`: each side hashes the other's random number with a shared secret.

use std::{fmt, fs::File, io::Read, os::unix::fs::MetadataExt, path::Path, sync::Arc};

use anyhow::{Context, ensure};
use sha2::{Digest, Sha224};
use subtle::ConstantTimeEq;

use super::exchange::{denied, receive, send};
use crate::ldms::{
    bytes::{View, until_nul},
    wire::{Link, LinkError},
};

const CHALLENGE: u8 = 1;
const ANSWER: u8 = 2;
/// LDMS refuses a shorter one too.
const MIN_SECRET: usize = 8;
const MAX_FILE: u64 = 64 << 10;

#[derive(Clone)]
pub struct Secret(Arc<[u8]>);

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("Secret")
    }
}

impl Secret {
    /// Reads the `secretword=` line of a file that only its owner may use. No error quotes the file.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let name = path.display();
        let unreadable = || format!("cannot read the LDMS secret from {name}");
        let file = File::open(path).with_context(unreadable)?;
        let mode = file.metadata().with_context(unreadable)?.mode();
        ensure!(mode & 0o077 == 0, "others can use the secret in {name}; run `chmod 600` on it");
        let mut text = Vec::new();
        file.take(MAX_FILE).read_to_end(&mut text).with_context(unreadable)?;
        let word = text
            .split(|&byte| byte == b'\n')
            .find_map(|line| line.strip_prefix(b"secretword="))
            .and_then(|rest| rest.split(|it| b"# \t".contains(it)).find(|word| !word.is_empty()))
            .filter(|word| word.len() >= MIN_SECRET);
        let word = word.with_context(|| {
            format!("{name} needs a line `secretword=` with at least {MIN_SECRET} characters")
        })?;
        Ok(Self(word.into()))
    }

    fn digits(&self, number: u64) -> String {
        let hash = Sha224::new().chain_update(number.to_string()).chain_update(&self.0).finalize();
        hash.iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

/// An answer does not say who gave it. Ours comes last, so nobody can have us answer a challenge of
/// our own, from this connection or another.
pub async fn as_server(link: &mut Link, secret: &Secret) -> Result<(), LinkError> {
    let (ours, theirs) = swap_challenges(link).await?;
    verify(link, secret, ours).await?;
    answer(link, secret, theirs).await
}

pub async fn as_client(link: &mut Link, secret: &Secret) -> Result<(), LinkError> {
    let (ours, theirs) = swap_challenges(link).await?;
    answer(link, secret, theirs).await?;
    verify(link, secret, ours).await
}

async fn swap_challenges(link: &mut Link) -> Result<(u64, u64), LinkError> {
    let ours = getrandom::u64().map_err(denied)?;
    send(link, [&[CHALLENGE, 0, 0, 0], &ours.to_be_bytes()[..]].concat()).await?;
    let theirs = View::new("a challenge", &step(link, CHALLENGE).await?).be64(0)?;
    if theirs == ours {
        return Err(denied("the peer sent our own challenge back"));
    }
    Ok((ours, theirs))
}

async fn answer(link: &mut Link, secret: &Secret, number: u64) -> Result<(), LinkError> {
    send(link, [&[ANSWER, 0, 0, 0], secret.digits(number).as_bytes(), &[0]].concat()).await
}

async fn verify(link: &mut Link, secret: &Secret, number: u64) -> Result<(), LinkError> {
    let digits = step(link, ANSWER).await?;
    let right = until_nul(&digits).ct_eq(secret.digits(number).as_bytes());
    if right.into() { Ok(()) } else { Err(denied("the peer has another secret")) }
}

async fn step(link: &mut Link, kind: u8) -> Result<Vec<u8>, LinkError> {
    match &receive(link).await?[..] {
        [first, _, _, _, rest @ ..] if *first == kind => Ok(rest.to_vec()),
        _ => Err(LinkError::Unexpected { expected: "the next step of authentication" }),
    }
}
