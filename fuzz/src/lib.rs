//! The daemon's LDMS decoders, without the rest of it.

#[path = "../../profiler-daemon/src/ldms"]
pub mod ldms {
    mod bytes;
    pub mod image;

    pub mod wire {
        pub mod directory;
        mod frame;
        mod greeting;
        mod message;
        mod share;

        pub use self::{frame::*, greeting::*, message::*, share::*};
    }

    pub use self::bytes::Malformed;
}
