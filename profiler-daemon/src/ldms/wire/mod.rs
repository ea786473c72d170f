//! What travels on a connection: frames, and the greetings, messages and shares inside them.
//!
//! All of it is big-endian. A token is a peer's own number, which goes back to it unchanged.

pub mod directory;
mod frame;
mod greeting;
mod link;
mod message;
mod share;

pub use self::{
    frame::{Frame, ReadTokens},
    greeting::Greeting,
    link::{Link, LinkError},
    message::{Change, Message},
    share::{Found, PushRequest},
};
