//! A reader: lists a producer's sets and fetches their images, one request at a time.

use std::{io, net::SocketAddr, time::Duration};

use tokio::{net::TcpStream, time::timeout};

use super::{
    Auth, Malformed,
    wire::{
        Found, Frame, Greeting, Link, LinkError, Message, PushRequest, ReadTokens,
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
    meta_size: u32,
    set_token: u64,
}

pub struct Client {
    link: Link,
    patience: Duration,
    last_token: u32,
}

impl Client {
    /// `patience` is how long to wait for the connection, and later for each answer.
    pub async fn connect(
        host: &str,
        port: u16,
        auth: &Auth,
        patience: Duration,
    ) -> Result<Self, LinkError> {
        let connected = timeout(patience, TcpStream::connect((host, port))).await;
        let stream = connected.map_err(|_| LinkError::Timeout(patience))??;
        let mut link = Link::new(stream, MAX_FRAME, patience)?;
        link.send(&Frame::Connect { greeting: Greeting::new(auth.name()).encode() }).await?;
        match link.receive_due().await? {
            Frame::Accept { .. } => link.send(&Frame::Acknowledge).await?,
            Frame::Reject { reason } => return Err(LinkError::Rejected { reason }),
            _ => return Err(LinkError::Unexpected { expected: "a greeting" }),
        }
        auth.as_client(&mut link).await?;
        Ok(Self { link, patience, last_token: 0 })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        Ok(self.link.addresses()?.1)
    }

    pub async fn list(&mut self) -> Result<Vec<Entry>, LinkError> {
        let patience = self.patience;
        timeout(patience, self.list_parts()).await.map_err(|_| LinkError::Timeout(patience))?
    }

    async fn list_parts(&mut self) -> Result<Vec<Entry>, LinkError> {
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
            Frame::Share { region, base, size, payload } => match Found::decode(&payload)? {
                Found { token, meta_size, set_token, .. } if token == asked => {
                    Ok(Ok(Region { token: region, base, size, meta_size, set_token }))
                }
                _ => Err(unexpected),
            },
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
        let Region { token, base, size, .. } = region;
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

    /// The whole image, once the producer has pushed a sample. The inner error is as in
    /// [`Self::read`].
    pub async fn await_push(&mut self, region: Region) -> Result<Result<Vec<u8>, u16>, LinkError> {
        let Region { token, base, size, meta_size, set_token } = region;
        if size as usize > MAX_FRAME {
            Err(Malformed::TooLarge { what: "a set", size: size as usize, limit: MAX_FRAME })?;
        }
        let mut image = match self.read(Region { size: meta_size, ..region }).await? {
            Ok(metadata) => metadata,
            failed => return Ok(failed),
        };
        image.resize(size as usize, 0);
        let payload = PushRequest { set_token, reader_token: set_token }.encode();
        self.link.send(&Frame::Share { region: token, base, size, payload }).await?;
        let patience = self.patience;
        let pushed = timeout(patience, self.take_pushes(set_token, &mut image)).await;
        pushed.map_err(|_| LinkError::Timeout(patience))??;
        Ok(Ok(image))
    }

    /// Cancels after the first whole sample, and goes on to the last push.
    async fn take_pushes(&mut self, set_token: u64, image: &mut [u8]) -> Result<(), LinkError> {
        let mut cancelled = false;
        loop {
            let unexpected = LinkError::Unexpected { expected: "a push of the set" };
            let Frame::Message(message) = self.answer().await? else { return Err(unexpected) };
            let Message::Push { reader_token, last, more, offset, bytes } =
                Message::decode(&message)?
            else {
                return Err(unexpected);
            };
            let room = image.get_mut(offset as usize..).and_then(|it| it.get_mut(..bytes.len()));
            room.filter(|_| reader_token == set_token).ok_or(unexpected)?.copy_from_slice(&bytes);
            if last && !more {
                return Ok(());
            }
            if !more && !std::mem::replace(&mut cancelled, true) {
                self.link.send(&Message::CancelPush { set_token }.frame()).await?;
            }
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
