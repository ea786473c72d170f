//! The metrics of GPUs. A node without a driver has none of them.

use std::io;

use super::{encoder::Encoder, labels::Labels};
use crate::{
    gpus::Card,
    snapshot::{GpuHolder, Gpus},
};

pub fn encode(Gpus { reading, holders }: &Gpus, out: &mut Encoder) -> io::Result<()> {
    let up = (Labels::default(), u64::from(reading.is_whole));
    out.gauge("iolens_gpu_up", "1 if the driver answers for every GPU.", [up])?;
    let labels = |card: &Card| Labels::new([("gpu", &card.index.to_string())]);
    let describe = |it: &Card| labels(it).with("uuid", &it.uuid).with("model", &it.model);
    out.info("iolens_gpu_info", "What a GPU is.", reading.cards.iter().map(describe))?;
    let each = |value: fn(&Card) -> Option<f64>| {
        reading.cards.iter().filter_map(move |card| Some((labels(card), value(card)?)))
    };
    let help = "Share of time in which a kernel ran.";
    out.gauge("iolens_gpu_utilization_ratio", help, each(|it| it.utilisation))?;
    out.gauge("iolens_gpu_power_watts", "Power that a GPU draws.", each(|it| it.watts))?;
    let used = each(|it| Some(it.used_bytes? as f64));
    out.gauge("iolens_gpu_memory_used_bytes", "Memory in use on a GPU.", used)?;
    let capacity = each(|it| Some(it.total_bytes? as f64));
    out.gauge("iolens_gpu_memory_capacity_bytes", "Memory that a GPU has.", capacity)?;

    let labels = |GpuHolder { workload: it, gpu, .. }: &GpuHolder| {
        Labels::new([("cgroup", &it.cgroup), ("job_id", &it.job_id), ("container", &it.container)])
            .with("gpu", &gpu.to_string())
    };
    out.gauge(
        "iolens_workload_gpu_share_ratio",
        "A workload's share of the processes on a GPU; under 1 if that is shared.",
        holders.iter().map(|it| (labels(it), it.claim.share)),
    )?;
    out.gauge(
        "iolens_workload_gpu_memory_bytes",
        "Memory of a workload's processes on a GPU.",
        holders.iter().filter_map(|it| Some((labels(it), it.claim.memory_bytes?))),
    )
}
