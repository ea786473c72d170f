//! `iolens blame`: who slowed a filesystem, and who suffered.

use std::path::Path;

use profiler_records::{
    blame::{Inquiry, describe},
    record::Micros,
};

use super::{output::Output, source::History, times, typed};

#[derive(clap::Args)]
pub struct Args {
    /// The filesystem, by a mount, a path on it or its name [default: all]
    #[arg(long, value_name = "PATH")]
    mount: Option<String>,

    /// From this time, such as 14:05, 'yesterday 14:05' or now-2hours [default: a day before the end]
    #[arg(short = 'S', long, value_name = "TIME", value_parser = times::parse)]
    starttime: Option<Micros>,

    /// Until this time [default: now]
    #[arg(short = 'E', long, value_name = "TIME", value_parser = times::parse)]
    endtime: Option<Micros>,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    history: History,
}

pub fn run(Args { mount, starttime, endtime, output, history }: Args) -> anyhow::Result<()> {
    times::require_order(starttime, endtime)?;
    let ask = |mount| history.blame(&Inquiry { mount, since_us: starttime, until_us: endtime });
    // A filesystem's name is no path, and may end in a slash.
    let is_name = |it: &str| !it.starts_with(['/', '.']) && it.contains(':');
    let mount = mount.map(|it| if is_name(&it) { it } else { typed::tidy(&it) });
    let found = ask(mount.clone()).or_else(|error| {
        // Only now, since looking at the path would hang with its filesystem.
        let is_unknown = format!("{error:#}").contains("recorded on a mount");
        let real =
            mount.as_ref().filter(|_| is_unknown).and_then(|it| Path::new(it).canonicalize().ok());
        match real
            .map(|it| it.to_string_lossy().into_owned())
            .filter(|it| Some(it) != mount.as_ref())
        {
            Some(real) => ask(Some(real)),
            None => Err(error),
        }
    })?;
    output.give(&found, &describe(&found, None))
}
