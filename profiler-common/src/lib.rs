//! What the kernel programs and the daemon must agree on.

#![cfg_attr(not(test), no_std)]

pub mod blanks;
pub mod buckets;
pub mod capacity;
pub mod errand;
pub mod errnos;
pub mod events;
mod fields;
pub mod hash;
mod kinds;
pub mod layout;
pub mod runs;
pub mod syscall;
pub mod tally;

pub use fields::Field;
pub use kinds::{Activity, Class, Group, Interface, Op, Source};
