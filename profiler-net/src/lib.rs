//! What a node and the site server both need to listen and to ask. Nothing here is a public interface.

pub mod budget;
pub mod client;
pub mod credentials;
pub mod listen;
pub mod log_limit;
pub mod munge;
pub mod pauses;
pub mod remote;
pub mod socket_file;
pub mod sockets;
