//! A set is a few pointers until someone reads it.

use std::{ops::Range, sync::Arc, time::Duration};

use super::{
    extra, io, probe, sampler,
    settings::{Ownership, Settings},
};
use crate::{
    ldms::{
        image::{Identity, META_GENERATION, Room, Sample, Schema},
        wire::{
            Found,
            directory::{Entry, Info},
        },
    },
    snapshot::{ProbeSeries, Series},
};

/// One set at one sample.
#[derive(Clone)]
pub struct Set {
    /// The same for as long as name, shape and owner are; a replacement has another.
    pub id: u32,
    pub name: Arc<str>,
    pub(super) content: Content,
    pub(super) sample: Sample,
    pub(super) interval: Duration,
    pub(super) settings: Arc<Settings>,
}

#[derive(Clone)]
pub enum Content {
    Io(Arc<Series>),
    Extra(Arc<Series>),
    Probe(Arc<ProbeSeries>),
    Sampler(Arc<sampler::Columns>),
}

impl Set {
    pub(super) fn schema(&self) -> &Schema {
        match &self.content {
            Content::Io(_) => &io::TABLE.schema,
            Content::Extra(_) => &extra::TABLE.schema,
            Content::Probe(_) => &probe::TABLE.schema,
            Content::Sampler(columns) => &columns.schema,
        }
    }

    pub fn schema_name(&self) -> &'static str {
        self.schema().name()
    }

    /// The user whose workload this is.
    pub fn user(&self) -> Option<u32> {
        match &self.content {
            Content::Io(series) | Content::Extra(series) => series.workload.uid,
            Content::Probe(series) => series.workload.uid,
            Content::Sampler(_) => None,
        }
    }

    pub(super) fn owner(&self) -> u32 {
        let Ownership { uid, by_user, .. } = self.settings.ownership;
        self.user().filter(|_| by_user).unwrap_or(uid)
    }

    /// The size of the whole image.
    pub fn size(&self) -> usize {
        self.schema().meta_size(&self.name) + self.schema().data_size()
    }

    /// Part of the image, or nothing if `range` does not lie within it.
    pub fn read(&self, range: Range<usize>) -> Option<Vec<u8>> {
        let schema = self.schema();
        let fill = |index, room: Room<'_>| match &self.content {
            Content::Io(series) => io::TABLE.fill(index, room, &self.settings, series),
            Content::Extra(series) => extra::TABLE.fill(index, room, &self.settings, series),
            Content::Probe(series) => probe::TABLE.fill(index, room, &self.settings, series),
            Content::Sampler(columns) => columns.fill(index, room, &self.settings),
        };
        let mut image = Vec::new();
        // Nearly every read is of the data alone.
        let mut skipped = schema.meta_size(&self.name);
        if range.start < skipped {
            skipped = 0;
            let producer = &self.settings.host;
            let Ownership { gid, mode, .. } = self.settings.ownership;
            let identity = Identity { producer, name: &self.name, uid: self.owner(), gid, mode };
            schema.put_metadata(&mut image, &identity, fill);
        }
        schema.put_data(&mut image, &self.name, self.sample, fill);
        image.get(range.start - skipped..range.end.checked_sub(skipped)?).map(<[u8]>::to_vec)
    }

    pub fn entry(&self) -> Entry {
        let schema = self.schema();
        let Ownership { gid, mode, .. } = self.settings.ownership;
        let letter =
            |(at, letter): (usize, _)| if mode & (0o1000_u32 >> at) != 0 { letter } else { '-' };
        Entry {
            name: self.name.to_string(),
            schema: schema.name().into(),
            digest: schema.digest_hex(),
            // Consistent and local.
            flags: "CL ".into(),
            meta_size: schema.meta_size(&self.name) as u32,
            data_size: schema.data_size() as u32,
            heap_size: 0,
            uid: self.owner().into(),
            gid: gid.into(),
            perm: "-rwxrwxrwx".char_indices().map(letter).collect(),
            card: schema.fields().len() as u32,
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

    /// The answer to the lookup with this `token`. With `more`, another follows.
    pub fn found(&self, token: u64, more: bool) -> Found {
        let Entry { name, schema, meta_size, data_size, card, array_card, info, .. } = self.entry();
        Found {
            token,
            set_token: self.id.into(),
            more,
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
