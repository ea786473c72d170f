//! GPUs, read through a library that has NVML's interface and no card behind it.

mod driver;
mod on_host;
