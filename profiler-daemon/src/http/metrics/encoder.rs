//! Writes a metric family in either text format.
//!
//! Nine lines in ten are buckets, and all but the count of each is made once and copied. A general
//! encoder, which takes every line apart, doubles the cost of a scrape.

use std::{borrow::Borrow, io};

use profiler_records::counts::Histogram;

use super::{bounds::Bounds, labels::Labels, options::Format};

/// Text is passed on in pieces of this size, so that a compressed response never exists in full.
const PIECE_BYTES: usize = 32 << 10;

pub trait Value {
    fn put(self, text: &mut String);
}

impl Value for u64 {
    fn put(self, text: &mut String) {
        text.push_str(itoa::Buffer::new().format(self));
    }
}

impl Value for f64 {
    /// Queries match `le="4096"` as text, so a whole number has no `.0`.
    fn put(self, text: &mut String) {
        let mut buffer = dtoa::Buffer::new();
        let number = if self == f64::INFINITY { "+Inf" } else { buffer.format(self) };
        text.push_str(number.strip_suffix(".0").unwrap_or(number));
    }
}

pub struct Encoder<'a> {
    out: &'a mut dyn io::Write,
    text: String,
    format: Format,
}

impl<'a> Encoder<'a> {
    pub fn new(out: &'a mut dyn io::Write, format: Format) -> Self {
        Self { out, text: String::with_capacity(2 * PIECE_BYTES), format }
    }

    /// `name` ends in `_total`.
    pub fn counter(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (impl Borrow<Labels>, impl Value)>,
    ) -> io::Result<()> {
        match self.format {
            Format::OpenMetrics => self.describe(name.trim_end_matches("_total"), help, "counter"),
            Format::Text => self.describe(name, help, "counter"),
        }
        self.lines(name, samples)
    }

    pub fn gauge(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (Labels, impl Value)>,
    ) -> io::Result<()> {
        self.describe(name, help, "gauge");
        self.lines(name, samples)
    }

    /// `name` ends in `_info`.
    pub fn info(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = Labels>,
    ) -> io::Result<()> {
        match self.format {
            Format::OpenMetrics => self.describe(name.trim_end_matches("_info"), help, "info"),
            Format::Text => self.describe(name, help, "gauge"),
        }
        self.lines(name, samples.into_iter().map(|labels| (labels, 1_u64)))
    }

    /// A sample is its labels, its buckets and the sum of what was observed.
    pub fn histogram<'s>(
        &mut self,
        name: &str,
        help: &str,
        bounds: &Bounds,
        samples: impl IntoIterator<Item = (&'s Labels, &'s Histogram, f64)>,
    ) -> io::Result<()> {
        self.describe(name, help, "histogram");
        let [sum_head, count_head] = ["sum", "count"].map(|part| format!("{name}_{part}{{"));
        let heads = Vec::from_iter(bounds.values().map(|bound| {
            let mut head = format!("{name}_bucket{{le=\"");
            bound.put(&mut head);
            head + "\","
        }));
        samples.into_iter().try_for_each(|(labels, histogram, sum)| {
            self.line(&sum_head, labels, sum)?;
            self.line(&count_head, labels, histogram.iter().sum::<u64>())?;
            let mut buckets = heads.iter().zip(bounds.cumulate(histogram));
            buckets.try_for_each(|(head, calls)| self.line(head, labels, calls))
        })
    }

    pub fn finish(mut self) -> io::Result<()> {
        if self.format == Format::OpenMetrics {
            self.text.push_str("# EOF\n");
        }
        self.out.write_all(self.text.as_bytes())
    }

    fn describe(&mut self, family: &str, help: &str, kind: &str) {
        self.text += &format!("# HELP {family} {help}\n# TYPE {family} {kind}\n");
    }

    fn lines(
        &mut self,
        name: &str,
        samples: impl IntoIterator<Item = (impl Borrow<Labels>, impl Value)>,
    ) -> io::Result<()> {
        let head = format!("{name}{{");
        samples.into_iter().try_for_each(|(labels, value)| self.line(&head, labels.borrow(), value))
    }

    fn line(&mut self, head: &str, labels: &Labels, value: impl Value) -> io::Result<()> {
        self.text.extend([head, labels.as_str(), "} "]);
        value.put(&mut self.text);
        self.text.push('\n');
        if self.text.len() >= PIECE_BYTES {
            self.out.write_all(self.text.as_bytes())?;
            self.text.clear();
        }
        Ok(())
    }
}
