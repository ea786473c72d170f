//! The metric sets that a snapshot stands for. A set is a few pointers until someone reads it.

mod catalog;
mod io;
mod probe;
mod sampler;
mod table;
mod text;

use std::{ops::Range, sync::Arc, time::Duration};

pub use self::catalog::{Catalog, Listing};
use super::{
    image::{Cell, Identity, META_GENERATION, Sample, Schema},
    wire::{
        Found,
        directory::{Entry, Info},
    },
};
use crate::snapshot::{Op, ProbeSeries, Series};

/// Every set belongs to root, with the default permissions of LDMS.
const OWNER: u32 = 0;
const MODE: (u32, &str) = (0o440, "-r--r-----");

#[derive(Clone, Debug)]
pub struct Settings {
    /// The producer's name, with which every set's name begins.
    pub host: String,
    pub component_id: u64,
    /// The operations that `<host>/ebpfsampler` counts.
    pub sampler_ops: Vec<Op>,
}

/// One set at one sample.
#[derive(Clone)]
pub struct Set {
    /// The same for as long as name and shape are; a replacement has another.
    pub id: u32,
    pub name: Arc<str>,
    content: Content,
    sample: Sample,
    interval: Duration,
    settings: Arc<Settings>,
}

#[derive(Clone)]
enum Content {
    Io(Arc<Series>),
    Probe(Arc<ProbeSeries>),
    Sampler(Arc<sampler::Columns>),
}

impl Set {
    fn schema(&self) -> &Schema {
        match &self.content {
            Content::Io(_) => &io::TABLE.schema,
            Content::Probe(_) => &probe::TABLE.schema,
            Content::Sampler(columns) => &columns.schema,
        }
    }

    /// The size of the whole image.
    pub fn size(&self) -> usize {
        self.schema().meta_size(&self.name) + self.schema().data_size()
    }

    /// Part of the image, or nothing if `range` does not lie within it.
    pub fn read(&self, range: Range<usize>) -> Option<Vec<u8>> {
        let schema = self.schema();
        let fill = |index, cell: Cell<'_>| match &self.content {
            Content::Io(series) => io::TABLE.fill(index, cell, &self.settings, series),
            Content::Probe(series) => probe::TABLE.fill(index, cell, &self.settings, series),
            Content::Sampler(columns) => columns.fill(index, cell, &self.settings),
        };
        let mut image = Vec::new();
        // Nearly every read is of the data alone.
        let mut skipped = schema.meta_size(&self.name);
        if range.start < skipped {
            skipped = 0;
            let producer = &self.settings.host;
            let identity =
                Identity { producer, name: &self.name, uid: OWNER, gid: OWNER, mode: MODE.0 };
            schema.put_metadata(&mut image, &identity, fill);
        }
        schema.put_data(&mut image, &self.name, self.sample, fill);
        image.get(range.start - skipped..range.end.checked_sub(skipped)?).map(<[u8]>::to_vec)
    }

    pub fn entry(&self) -> Entry {
        let schema = self.schema();
        Entry {
            name: self.name.to_string(),
            schema: schema.name().into(),
            digest: schema.digest_hex(),
            // Consistent and local.
            flags: "CL ".into(),
            meta_size: schema.meta_size(&self.name) as u32,
            data_size: schema.data_size() as u32,
            heap_size: 0,
            uid: OWNER.into(),
            gid: OWNER.into(),
            perm: MODE.1.into(),
            card: schema.metrics() as u32,
            array_card: 1,
            meta_gn: META_GENERATION,
            data_gn: self.sample.generation,
            timestamp: self.sample.time,
            duration: self.sample.took,
            info: vec![Info {
                key: "updt_hint_us".into(),
                value: format!("{}:0", self.interval.as_micros()),
            }],
        }
    }

    /// The answer to the lookup with this `token`.
    pub fn found(&self, token: u64) -> Found {
        let Entry { name, schema, meta_size, data_size, card, array_card, info, .. } = self.entry();
        Found {
            token,
            set_token: self.id.into(),
            more: false,
            meta_size,
            data_size,
            metrics: card,
            blocks: array_card,
            schema,
            name,
            info,
        }
    }
}
