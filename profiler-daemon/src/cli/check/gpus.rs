//! The lines of `iolens check` on GPUs.

use std::time::Duration;

use super::report::{Report, Status};
use crate::{
    config::Config,
    gpus::{self, Card, Reader},
};

/// Without persistence mode, the driver takes seconds to wake each card.
const PATIENCE: Duration = Duration::from_secs(30);

pub fn add(report: &mut Report, config: &Config) {
    let mut say = |status, detail: String| report.add("gpus", status, detail);
    let Some(settings) = config.sampler_settings().tuning.gpus else {
        return say(Status::Off, "GPUs are not read".into());
    };
    if !settings.expects_driver() {
        return say(Status::Ok, "none, since NVIDIA's driver is not loaded".into());
    }
    let reading = match Reader::start(&settings, PATIENCE).and_then(|mut reader| reader.read()) {
        Ok(reading) => reading,
        Err(error) => return say(Status::Warn, format!("{error:#}")),
    };
    for Card { index, model, utilisation, watts, .. } in &reading.cards {
        let lacks = [(utilisation, "utilisation"), (watts, "power")];
        match Vec::from_iter(lacks.iter().filter(|it| it.0.is_none()).map(|it| it.1)).join(" or ") {
            lacks if lacks.is_empty() => say(Status::Ok, format!("{index}: {model}")),
            lacks => say(Status::Warn, format!("{index}: {model} does not tell its {lacks}")),
        }
    }
    if !reading.is_whole {
        let detail =
            "some do not answer, or do not list their processes, which takes driver 510 or later";
        say(Status::Warn, detail.into());
    } else if reading.cards.is_empty() {
        say(Status::Warn, "the driver shows none; see that /dev/nvidia* may be opened".into());
    }
    if !gpus::is_in_host_namespace() {
        let detail =
            "from this pid namespace their processes may not be found; run iolens in the host's";
        say(Status::Warn, detail.into());
    }
}
