//! The iolens daemon and its clients. Nothing here is a public interface.

pub mod snapshot;
