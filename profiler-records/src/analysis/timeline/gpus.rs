//! The lines of GPUs. Unlike other resources, they are read for every point.

use serde::Serialize;

use super::{Draft, Line, Timeline, merge};
use crate::{
    record::{Record, gpus::GpuUse},
    text::time::seconds,
};

#[derive(Debug, Serialize)]
pub struct GpuLines {
    pub held_gpus: Line,
    pub busy_gpus: Line,
    pub gpu_watts: Line,
    pub gpu_memory_bytes: Line,
}

impl GpuLines {
    pub(super) fn new(line: impl Fn() -> Line) -> Self {
        Self { held_gpus: line(), busy_gpus: line(), gpu_watts: line(), gpu_memory_bytes: line() }
    }
}

impl Timeline {
    pub(super) fn add_gpus(&mut self, record: &Record) {
        let mut drafts = [(); 4].map(|()| self.draft());
        for point in &record.points {
            let used = GpuUse::of(&point.usage);
            if used.is_empty() {
                continue;
            }
            let means = used.means(seconds(point.end_us - point.start_us));
            let values = means.into_iter().chain([used.memory_bytes.map(|it| it as f64)]);
            for (draft, value) in drafts.iter_mut().zip(values) {
                draft.level(point.start_us, point.end_us, value);
            }
        }
        let lines = drafts.map(Draft::line);
        let GpuLines { held_gpus, busy_gpus, gpu_watts, gpu_memory_bytes } = &mut self.gpus;
        for (all, line) in
            [held_gpus, busy_gpus, gpu_watts, gpu_memory_bytes].into_iter().zip(lines)
        {
            merge(all, line, |a, b| a + b);
        }
    }
}
