//! The calls to NVML. Any of them can hang for good.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow};
use nvml_wrapper::{
    Device, Nvml, enums::device::UsedGpuMemory, error::NvmlError,
    struct_wrappers::device::ProcessInfo,
};
use profiler_records::record::usage::sum;

use super::{
    process,
    reading::{Card, Reading},
};

const USUAL_LIBRARY: &str = "libnvidia-ml.so.1";
/// The kernel's module makes it. Looking for it calls nothing in the module.
const SIGN_OF_DRIVER: &str = "/proc/driver/nvidia";
const MIG_IS_ON: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// In place of the system's.
    pub library: Option<PathBuf>,
}

impl Settings {
    /// A library that is named may lie on a filesystem that hangs, so it is not looked for here.
    pub fn expects_driver(&self) -> bool {
        self.library.is_some() || Path::new(SIGN_OF_DRIVER).exists()
    }
}

pub struct Driver(Nvml);

/// The memory of each process, by its id.
type Users = BTreeMap<u32, Option<u64>>;

impl Driver {
    pub fn open(settings: &Settings) -> anyhow::Result<Self> {
        let library = settings.library.as_deref().unwrap_or(USUAL_LIBRARY.as_ref());
        let nvml = Nvml::builder().lib_path(library.as_os_str()).init().map_err(|error| {
            let remedy = match error {
                NvmlError::LibloadingError(_) => "install it, or set `library` under [gpus]",
                _ => "see that nvidia-smi works for the daemon's user",
            };
            anyhow!("cannot use {}: {error}; {remedy}", library.display())
        });
        nvml.map(Self)
    }

    pub fn read(&self) -> anyhow::Result<Reading> {
        let count = self.0.device_count().context("cannot count the GPUs")?;
        let is_host = process::is_in_host_namespace();
        let mut reading = Reading { cards: Vec::new(), is_whole: true };
        for index in 0..count {
            let Ok(device) = self.0.device_by_index(index) else {
                reading.is_whole = false;
                continue;
            };
            let users = users_of_card(&device);
            reading.is_whole &= users.is_ok();
            let memory = device.memory_info().ok();
            let find = |(pid, bytes)| process::find(pid, bytes, is_host);
            reading.cards.push(Card {
                index,
                uuid: device.uuid().unwrap_or_default(),
                model: device.name().unwrap_or_default(),
                utilisation: device
                    .utilization_rates()
                    .ok()
                    .map(|it| f64::from(it.gpu.min(100)) / 100.0),
                watts: device.power_usage().ok().map(|milliwatts| f64::from(milliwatts) / 1e3),
                used_bytes: memory.as_ref().map(|it| it.used),
                total_bytes: memory.map(|it| it.total),
                processes: users.unwrap_or_default().into_iter().filter_map(find).collect(),
            });
        }
        Ok(reading)
    }
}

/// Under MIG the card lists its processes only to the privileged, so each instance is asked.
fn users_of_card(card: &Device) -> Result<Users, NvmlError> {
    if !card.mig_mode().is_ok_and(|mode| mode.current == MIG_IS_ON) {
        return users(card);
    }
    let mut all = Users::new();
    for slot in 0..card.mig_device_count()? {
        let instance = match card.mig_device_by_index(slot) {
            Err(NvmlError::NotFound) => continue,
            instance => instance?,
        };
        for (pid, bytes) in users(&instance)? {
            let known = all.entry(pid).or_default();
            *known = sum(*known, bytes);
        }
    }
    Ok(all)
}

/// Without the servers that only work for the others, which would make every card seem shared.
fn users(device: &Device) -> Result<Users, NvmlError> {
    let mut all = list(|| device.running_compute_processes())?;
    // Not every card or driver has these two lists. A process in several has all its memory in each.
    all.extend(list(|| device.mps_running_compute_processes()).unwrap_or_default());
    all.extend(list(|| device.running_graphics_processes()).unwrap_or_default());
    let mut clients = all.clone();
    clients.retain(|&pid, _| !process::is_server(pid));
    Ok(if clients.is_empty() { all } else { clients })
}

fn list(ask: impl Fn() -> Result<Vec<ProcessInfo>, NvmlError>) -> Result<Users, NvmlError> {
    let listed = match ask() {
        // Processes began between counting and listing.
        Err(NvmlError::InsufficientSize(_)) => ask(),
        answer => answer,
    };
    let user = |it: ProcessInfo| match it.used_gpu_memory {
        UsedGpuMemory::Used(bytes) => (it.pid, Some(bytes)),
        UsedGpuMemory::Unavailable => (it.pid, None),
    };
    Ok(listed?.into_iter().map(user).collect())
}
