//! `/metrics`: a snapshot as Prometheus text, through prometheus-client.

mod bounds;
mod encoder;
mod families;
mod labels;
mod options;

use std::{fmt, io, sync::Arc};

use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, text},
    registry::Registry,
};

pub use self::options::{Detail, Format, Options};
use crate::snapshot::Snapshot;

pub fn write(snapshot: Arc<Snapshot>, options: Options, out: impl io::Write) -> io::Result<()> {
    let mut registry = Registry::default();
    registry.register_collector(Box::new(Scrape { snapshot, options }));
    let mut out = Sink(out);
    match options.format {
        Format::OpenMetrics => text::encode(&mut out, &registry),
        Format::Text => text::encode_registry(&mut out, &registry),
    }
    .map_err(io::Error::other)
}

#[derive(Debug)]
struct Scrape {
    snapshot: Arc<Snapshot>,
    options: Options,
}

impl Collector for Scrape {
    fn encode(&self, out: DescriptorEncoder) -> fmt::Result {
        let mut out = encoder::Encoder::new(out, self.options.format);
        families::encode(&self.snapshot, self.options, &mut out)
    }
}

/// Passes the text on as it is made, so that a compressed response never exists in full.
struct Sink<W>(W);

impl<W: io::Write> fmt::Write for Sink<W> {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        // The crate writes a whole float as `4096.0`, but queries match `le="4096"` as text. Each
        // number is a piece by itself, and no other piece ends this way: labels end in a quote.
        let piece = piece.strip_suffix(".0").unwrap_or(piece);
        self.0.write_all(piece.as_bytes()).map_err(|_| fmt::Error)
    }
}
