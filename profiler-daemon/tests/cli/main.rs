//! The binary and the HTTP output as users meet them, on hand-built snapshots. Needs no privileges.

mod access;
mod api;
mod daemon;
mod hist;
mod limits;
mod metrics;
mod munge;
mod pki;
mod support;
