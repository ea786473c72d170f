//! The messages that every method uses.

use crate::ldms::wire::{Frame, Link, LinkError, Message};

pub async fn send(link: &mut Link, data: Vec<u8>) -> Result<(), LinkError> {
    link.send(&Message::Auth(data).frame()).await
}

pub async fn receive(link: &mut Link) -> Result<Vec<u8>, LinkError> {
    if let Frame::Message(message) = link.receive_due().await?
        && let Message::Auth(data) = Message::decode(&message)?
    {
        return Ok(data);
    }
    Err(LinkError::Unexpected { expected: "authentication" })
}

pub fn denied(cause: impl std::fmt::Display) -> LinkError {
    LinkError::Denied { cause: cause.to_string() }
}
