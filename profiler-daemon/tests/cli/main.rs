//! The binary and the HTTP output as users meet them, on hand-built snapshots. Needs no privileges.

mod access;
mod api;
mod build;
mod daemon;
mod epilog;
mod export;
mod help;
mod hist;
mod limits;
mod manual;
mod metrics;
mod munge;
mod munged;
mod pki;
mod profiles;
mod prometheus;
mod site;
mod support;
mod top;
