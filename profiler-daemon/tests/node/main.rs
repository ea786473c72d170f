//! End-to-end tests: the real daemon, in a real kernel, watching real programs.
//!
//! They need root, so each is `#[ignore]`d and `cargo xtask test` runs them: on the host in
//! tracepoint mode, and in guests in fentry mode. A module named `on_host`, `on_guests` or the
//! like moves its tests elsewhere; docs/development.md has the list.

mod cache;
mod cgroup_namespace;
mod collect;
mod containers;
mod counts;
mod dashboards;
mod errors;
mod exports;
mod faults;
mod files;
mod fio;
mod gpus;
mod hangs;
mod harness;
mod history;
mod hooks;
mod interfaces;
mod latency;
mod ldms;
mod lifecycle;
mod lustre;
mod memory;
// It makes calls that newer architectures lack.
#[cfg(target_arch = "x86_64")]
mod metadata;
mod mounts;
#[path = "../cli/munged.rs"]
mod munged;
mod operations;
mod outages;
mod outputs;
mod own_report;
mod packages;
mod pages;
mod paths;
#[path = "../cli/pki.rs"]
mod pki;
mod preemption;
mod profilers;
mod records;
mod reload;
mod resources;
mod runs;
mod scope;
mod series;
mod service;
mod site;
mod site_probes;
mod slurm;
mod spells;
mod stateless;
mod tls;
mod top;
mod transparency;
mod units;
mod web;
