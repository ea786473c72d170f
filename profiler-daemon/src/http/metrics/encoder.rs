//! Writes a metric family in either text format.
//!
//! prometheus-client knows only OpenMetrics, where a family's name lacks the `_total` or `_info` of
//! its samples. The older format wants one name for both, and has no info type. So there we declare
//! the full name, and write the samples as the crate writes a gauge's: with no suffix added.

use std::{borrow::Borrow, fmt};

use profiler_records::counts::Histogram;
use prometheus_client::{
    encoding::{DescriptorEncoder, EncodeCounterValue, EncodeGaugeValue, NoLabelSet},
    metrics::MetricType,
};

use super::{bounds::Bounds, labels::Labels, options::Format};

pub struct Encoder<'a> {
    out: DescriptorEncoder<'a>,
    format: Format,
}

impl<'a> Encoder<'a> {
    pub fn new(out: DescriptorEncoder<'a>, format: Format) -> Self {
        Self { out, format }
    }

    /// `name` ends in `_total`.
    pub fn counter<V: EncodeCounterValue + EncodeGaugeValue>(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (impl Borrow<Labels>, V)>,
    ) -> fmt::Result {
        if self.format == Format::Text {
            return self.without_suffix(name, help, MetricType::Counter, samples);
        }
        let name = name.trim_end_matches("_total");
        let mut family = self.out.encode_descriptor(name, help, None, MetricType::Counter)?;
        samples.into_iter().try_for_each(|(labels, value)| {
            family
                .encode_family(labels.borrow())?
                .encode_counter::<NoLabelSet, V, f64>(&value, None)
        })
    }

    pub fn gauge(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (Labels, impl EncodeGaugeValue)>,
    ) -> fmt::Result {
        self.without_suffix(name, help, MetricType::Gauge, samples)
    }

    /// `name` ends in `_info`.
    pub fn info(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = Labels>,
    ) -> fmt::Result {
        if self.format == Format::Text {
            return self.gauge(name, help, samples.into_iter().map(|labels| (labels, 1_u64)));
        }
        let name = name.trim_end_matches("_info");
        let mut family = self.out.encode_descriptor(name, help, None, MetricType::Info)?;
        samples.into_iter().try_for_each(|labels| family.encode_info(&labels))
    }

    /// A sample is its labels, its buckets and the sum of what was observed.
    pub fn histogram<'s>(
        &mut self,
        name: &str,
        help: &str,
        bounds: &Bounds,
        samples: impl IntoIterator<Item = (&'s Labels, &'s Histogram, f64)>,
    ) -> fmt::Result {
        let mut family = self.out.encode_descriptor(name, help, None, MetricType::Histogram)?;
        let mut buckets = Vec::new();
        samples.into_iter().try_for_each(|(labels, histogram, sum)| {
            buckets.clear();
            buckets.extend(bounds.merge(histogram));
            let count = histogram.iter().sum();
            family.encode_family(labels)?.encode_histogram::<NoLabelSet>(sum, count, &buckets, None)
        })
    }

    fn without_suffix(
        &mut self,
        name: &str,
        help: &str,
        kind: MetricType,
        samples: impl IntoIterator<Item = (impl Borrow<Labels>, impl EncodeGaugeValue)>,
    ) -> fmt::Result {
        let mut family = self.out.encode_descriptor(name, help, None, kind)?;
        samples.into_iter().try_for_each(|(labels, value)| {
            family.encode_family(labels.borrow())?.encode_gauge(&value)
        })
    }
}
