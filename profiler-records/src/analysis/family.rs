//! The tasks of an array, or the components of a heterogeneous job, side by side.

use serde::Serialize;

use crate::{
    record::Micros,
    text::format::{bytes, count, duration},
};

/// A task stands out if it is this many times the median or under that part of it, and this many
/// median deviations away.
const FACTOR: f64 = 2.0;
const DEVIATIONS: f64 = 5.0;

#[derive(Debug, Serialize)]
pub struct Task {
    pub job_id: String,
    pub nodes: String,
    pub start_us: Micros,
    pub running: bool,
    pub complete: bool,
    pub seconds: f64,
    /// On the clock.
    pub io_seconds: f64,
    pub cpu_seconds: Option<f64>,
    pub read_bytes: u64,
    pub write_bytes: u64,
    pub metadata_calls: u64,
    pub peak_memory_bytes: Option<u64>,
    /// The title of its first finding.
    pub finding: Option<String>,
}

pub struct Measure {
    /// As in a [`Task`].
    pub field: &'static str,
    pub label: &'static str,
    /// A smaller difference is not worth telling.
    least: f64,
    pub of: fn(&Task) -> Option<f64>,
    pub show: fn(f64) -> String,
}

const fn measure(
    (field, label): (&'static str, &'static str),
    (least, show): (f64, fn(f64) -> String),
    of: fn(&Task) -> Option<f64>,
) -> Measure {
    Measure { field, label, least, of, show }
}

const MIB: f64 = 1_048_576.0;

pub const MEASURES: [Measure; 7] = [
    measure(("seconds", "Time"), (3.0, duration), |it| Some(it.seconds)),
    measure(("io_seconds", "In I/O"), (0.5, duration), |it| Some(it.io_seconds)),
    measure(("cpu_seconds", "CPU"), (1.0, duration), |it| it.cpu_seconds),
    measure(("read_bytes", "Read"), (MIB, bytes), |it| Some(it.read_bytes as f64)),
    measure(("write_bytes", "Written"), (MIB, bytes), |it| Some(it.write_bytes as f64)),
    measure(("metadata_calls", "Metadata"), (1000.0, count), |it| Some(it.metadata_calls as f64)),
    measure(("peak_memory_bytes", "Memory"), (64.0 * MIB, bytes), |it| {
        Some(it.peak_memory_bytes? as f64)
    }),
];

/// Of one figure over the tasks that have finished.
#[derive(Debug, Serialize)]
pub struct TaskSpread {
    pub figure: &'static str,
    pub min: f64,
    pub median: f64,
    pub max: f64,
}

#[derive(Debug, Serialize)]
pub struct Outlier {
    pub job_id: String,
    pub figure: &'static str,
    pub value: f64,
    pub median: f64,
}

#[derive(Debug, Default, Serialize)]
pub struct Family {
    /// In the order of their numbers.
    pub tasks: Vec<Task>,
    /// These two only of an array. The furthest from its median is first.
    pub task_spread: Vec<TaskSpread>,
    pub outliers: Vec<Outlier>,
}

impl Family {
    pub fn find_outliers(&mut self) {
        let median = |all: &mut [f64]| {
            all.sort_by(f64::total_cmp);
            all[(all.len() - 1) / 2].midpoint(all[all.len() / 2])
        };
        for Measure { field: figure, least, of, .. } in MEASURES {
            let mut values =
                Vec::from_iter(self.tasks.iter().filter(|it| !it.running).filter_map(of));
            if values.is_empty() {
                continue;
            }
            let middle = median(&mut values);
            let (min, max) = (values[0], values[values.len() - 1]);
            self.task_spread.push(TaskSpread { figure, min, median: middle, max });
            let deviation =
                median(&mut Vec::from_iter(values.iter().map(|it| (it - middle).abs())));
            for task in self.tasks.iter().filter(|_| values.len() >= 3) {
                let Some(value) = of(task) else { continue };
                let is_far = value >= FACTOR * middle || !task.running && value * FACTOR <= middle;
                if is_far && (value - middle).abs() >= least.max(DEVIATIONS * deviation) {
                    let job_id = task.job_id.clone();
                    self.outliers.push(Outlier { job_id, figure, value, median: middle });
                }
            }
        }
        let nearness = |it: &Outlier| it.value.min(it.median) / it.value.max(it.median);
        self.outliers.sort_by(|a, b| nearness(a).total_cmp(&nearness(b)));
    }
}
