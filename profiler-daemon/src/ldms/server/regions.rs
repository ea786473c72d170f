//! The sets that one connection has looked up.
//!
//! After one failed read an aggregator silently stops updating the set. So a set that has left the
//! directory stays readable, as this connection last saw it, long after its removal was announced.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use crate::ldms::{
    sets::{Listing, Set},
    wire::Frame,
};

/// Where every image begins, in the addresses that readers ask for.
const BASE: u64 = 0x10000;
const GRACE: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Regions {
    /// By the set's id, so looking a set up again takes no more room.
    shared: HashMap<u32, Region>,
    /// The listing that `shared` is up to date with.
    listing: Weak<Listing>,
}

struct Region {
    set: Set,
    missed_since: Option<Instant>,
}

impl Regions {
    pub fn share(&mut self, listing: &Arc<Listing>, set: &Set, payload: Vec<u8>) -> Frame {
        self.follow(listing, Instant::now());
        self.shared.insert(set.id, Region { set: set.clone(), missed_since: None });
        Frame::Share { region: set.id, base: BASE, size: set.size() as u32, payload }
    }

    /// The set with this token, if this connection has looked it up.
    pub fn get(&self, set_token: u64) -> Option<&Set> {
        self.shared.get(&set_token.try_into().ok()?).map(|region| &region.set)
    }

    /// The error is the status of the reply.
    pub fn read(
        &mut self,
        listing: Arc<Listing>,
        region: u32,
        address: u64,
        len: u32,
    ) -> Result<Vec<u8>, u16> {
        self.follow(&listing, Instant::now());
        let region = self.shared.get(&region).ok_or(Frame::UNKNOWN_REGION)?;
        let read = || {
            let start = usize::try_from(address.checked_sub(BASE)?).ok()?;
            region.set.read(start..start.checked_add(len as usize)?)
        };
        read().ok_or(Frame::OUT_OF_RANGE)
    }

    pub fn is_empty(&self) -> bool {
        self.shared.is_empty()
    }

    /// Moves on to the newest sample of each set.
    pub fn follow(&mut self, listing: &Arc<Listing>, now: Instant) {
        if self.listing.as_ptr() == Arc::as_ptr(listing) {
            return;
        }
        self.listing = Arc::downgrade(listing);
        self.shared.retain(|&id, region| match listing.get(&region.set.name) {
            Some(set) if set.id == id => {
                region.set = set.clone();
                true
            }
            _ => now - *region.missed_since.get_or_insert(now) < GRACE,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        ldms::{Settings, sets::Catalog},
        snapshot::Snapshot,
    };

    #[test]
    fn removed_set_is_forgotten_only_after_the_grace_period() {
        let (_sender, snapshots) = tokio::sync::watch::channel(Arc::new(Snapshot::empty(GRACE)));
        let settings = Settings {
            host: "n".into(),
            component_id: 0,
            sampler_ops: Vec::new(),
            extra_sets: true,
            ownership: Default::default(),
        };
        let listing = Catalog::new(settings, snapshots).listing();
        let mut regions = Regions::default();
        regions.share(&listing, &listing["n/ebpfsampler"], Vec::new());

        let removed = Instant::now();
        for (after, kept) in [(0, 1), (599, 1), (600, 0)] {
            regions.follow(&Arc::default(), removed + Duration::from_secs(after));
            assert_eq!(regions.shared.len(), kept, "after {after} s");
        }
    }
}
