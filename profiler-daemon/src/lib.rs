//! The iolens daemon and its clients. Nothing here is a public interface.

pub mod cli;
pub mod http;
pub mod ldms;
pub mod snapshot;
