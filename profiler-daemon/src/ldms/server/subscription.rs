//! What one aggregator has been told of the directory, and what it has yet to hear.

use crate::ldms::{
    sets::{Listing, Set},
    wire::Change,
};

pub struct Subscription {
    /// The token of the request that subscribed.
    pub token: u64,
    announced: Listing,
}

impl Subscription {
    pub fn new(token: u64, listing: &Listing) -> Self {
        Self { token, announced: listing.clone() }
    }

    /// The changes to announce, in order.
    pub fn advance(&mut self, listing: &Listing) -> [(Change, Vec<Set>); 2] {
        // A replacement's name is still announced at this point, so it is added one sample after
        // the removal. An aggregator ignores an addition while it still holds a set of that name.
        let added: Vec<Set> = listing
            .values()
            .filter(|set| !self.announced.contains_key(&set.name))
            .cloned()
            .collect();
        let removed = self
            .announced
            .extract_if(.., |name, old| listing.get(name).is_none_or(|new| new.id != old.id))
            .map(|(_, set)| set)
            .collect();
        self.announced.extend(added.iter().map(|set| (set.name.clone(), set.clone())));
        [(Change::Removed, removed), (Change::Added, added)]
    }
}
