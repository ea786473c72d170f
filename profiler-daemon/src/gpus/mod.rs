//! NVIDIA's cards and the processes on them, read through NVML in a process of its own.

mod driver;
mod process;
mod reader;
mod reading;
mod watcher;

pub use self::{
    driver::Settings,
    process::is_in_host_namespace,
    reader::{Reader, serve_if_reader},
    reading::{Card, Claim, Process, Reading, Timed},
    watcher::Watcher,
};
