//! A reader: lists a producer's sets and fetches their images, one request at a time.

use std::time::Duration;

use tokio::{net::TcpStream, time::timeout};

use super::{
    Malformed,
    wire::{
        AUTH_NONE, Found, Frame, Greeting, Link, LinkError, Message, ReadTokens,
        directory::{self, Entry},
    },
};

/// Bounds a frame, and so a set. Real sets are some kilobytes.
const MAX_FRAME: usize = 32 << 20;
/// About half a million sets.
const MAX_DIRECTORY: usize = 256 << 20;

/// A set that was looked up, and can be read on that connection.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    token: u32,
    base: u64,
    size: u32,
}

pub struct Client {
    link: Link,
    patience: Duration,
    last_token: u32,
}

impl Client {
    /// `patience` is how long to wait for the connection, and later for each answer.
    pub async fn connect(host: &str, port: u16, patience: Duration) -> Result<Self, LinkError> {
        let connected = timeout(patience, TcpStream::connect((host, port))).await;
        let stream = connected.map_err(|_| LinkError::Timeout(patience))??;
        let mut link = Link::new(stream, MAX_FRAME, patience)?;
        link.send(&Frame::Connect { greeting: Greeting::new(AUTH_NONE).encode() }).await?;
        match link.receive_due().await? {
            Frame::Accept { .. } => link.send(&Frame::Acknowledge).await?,
            Frame::Reject { reason } => return Err(LinkError::Rejected { reason }),
            _ => return Err(LinkError::Unexpected { expected: "a greeting" }),
        }
        Ok(Self { link, patience, last_token: 0 })
    }

    pub async fn list(&mut self) -> Result<Vec<Entry>, LinkError> {
        let asked = self.next_token().into();
        self.link.send(&Message::List { token: asked, subscribe: false }.frame()).await?;
        let (mut entries, mut size) = (Vec::new(), 0);
        loop {
            let unexpected = LinkError::Unexpected { expected: "its directory" };
            let Frame::Message(message) = self.answer().await? else { return Err(unexpected) };
            match Message::decode(&message)? {
                Message::Directory { token, errno: 0, more, json } if token == asked => {
                    size += json.len();
                    if size > MAX_DIRECTORY {
                        Err(Malformed::TooLarge {
                            what: "a directory",
                            size,
                            limit: MAX_DIRECTORY,
                        })?;
                    }
                    entries.extend(directory::decode(&json)?);
                    if !more {
                        return Ok(entries);
                    }
                }
                _ => return Err(unexpected),
            }
        }
    }

    /// The inner error is the producer's errno, after which the connection is still good.
    pub async fn look_up(&mut self, name: &str) -> Result<Result<Region, u32>, LinkError> {
        let asked = self.next_token().into();
        self.link
            .send(&Message::Lookup { token: asked, flags: 0, name: name.into() }.frame())
            .await?;
        let unexpected = LinkError::Unexpected { expected: "the answer to a lookup" };
        match self.answer().await? {
            Frame::Share { region, base, size, payload }
                if Found::decode(&payload)?.token == asked =>
            {
                Ok(Ok(Region { token: region, base, size }))
            }
            Frame::Message(message) => match Message::decode(&message)? {
                Message::LookupFailed { token, errno } if token == asked => Ok(Err(errno)),
                _ => Err(unexpected),
            },
            _ => Err(unexpected),
        }
    }

    /// The whole image. The inner error is the producer's status, as in [`Self::look_up`].
    pub async fn read(&mut self, region: Region) -> Result<Result<Vec<u8>, u16>, LinkError> {
        let asked = ReadTokens { sequence: self.next_token(), context: 0 };
        let Region { token, base, size } = region;
        self.link
            .send(&Frame::Read { tokens: asked, region: token, address: base, len: size })
            .await?;
        match self.answer().await? {
            Frame::ReadReply { tokens, status, bytes } if tokens == asked => {
                Ok(if status == 0 { Ok(bytes) } else { Err(status) })
            }
            _ => Err(LinkError::Unexpected { expected: "the set's bytes" }),
        }
    }

    /// The next frame that is not a notice, such as that a set which we have read was deleted.
    async fn answer(&mut self) -> Result<Frame, LinkError> {
        let answer = async {
            loop {
                match self.link.receive().await? {
                    Frame::Message(m) if matches!(Message::decode(&m)?, Message::Other { .. }) => {}
                    frame => return Ok(frame),
                }
            }
        };
        timeout(self.patience, answer).await.map_err(|_| LinkError::Timeout(self.patience))?
    }

    fn next_token(&mut self) -> u32 {
        self.last_token = self.last_token.wrapping_add(1);
        self.last_token
    }
}
