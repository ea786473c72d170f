//! The binary and the HTTP output as users meet them, on hand-built snapshots. Needs no privileges.

mod api;
mod daemon;
mod hist;
mod metrics;
mod support;
