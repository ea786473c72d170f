//! NVIDIA's cards and the processes on them, read through NVML on a thread of its own.

mod driver;
mod process;
mod reading;
mod watcher;

pub use self::{
    driver::{Driver, Settings},
    process::is_in_host_namespace,
    reading::{Card, Claim, Process, Reading},
    watcher::{PATIENCE, Watcher},
};
