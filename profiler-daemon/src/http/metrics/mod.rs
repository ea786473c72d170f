//! `/metrics`: a snapshot as Prometheus text.

mod bounds;
mod encoder;
mod families;
mod gpus;
mod labels;
mod options;
mod sending;

use std::io;

pub use self::options::{Detail, Format, Options};
use crate::snapshot::Snapshot;

pub fn write(snapshot: &Snapshot, options: Options, out: &mut dyn io::Write) -> io::Result<()> {
    let mut out = encoder::Encoder::new(out, options.format);
    families::encode(snapshot, options, &mut out)?;
    options.sending.into_iter().try_for_each(|counts| sending::encode(counts, &mut out))?;
    out.finish()
}
