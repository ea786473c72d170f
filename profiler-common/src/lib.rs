//! What the kernel programs and the daemon must agree on.

#![cfg_attr(not(test), no_std)]

pub mod buckets;
mod kinds;

pub use kinds::{Interface, Op, Source};
