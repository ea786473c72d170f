//! The sets that one client may know of. A session has no other way to any.

use std::sync::{Arc, Weak};

use regex_lite::RegexBuilder;

use crate::ldms::{
    sets::{Catalog, Listing, Set},
    wire::Message,
};

/// Bounds the work that a pattern costs for each set.
const MAX_COMPILED_PATTERN: usize = 32 << 10;

pub struct View {
    catalog: Arc<Catalog>,
    /// Whose sets alone are shown.
    user: Option<u32>,
    /// The whole listing, and the user's part of it.
    cached: (Weak<Listing>, Arc<Listing>),
}

impl View {
    pub fn new(catalog: Arc<Catalog>, user: Option<u32>) -> Self {
        Self { catalog, user, cached: Default::default() }
    }

    /// The same allocation until there is a new snapshot.
    pub fn listing(&mut self) -> Arc<Listing> {
        let whole = self.catalog.listing();
        let Some(user) = self.user else { return whole };
        if self.cached.0.as_ptr() != Arc::as_ptr(&whole) {
            let own = whole.iter().filter(|(_, set)| set.user() == Some(user));
            let own = own.map(|(name, set)| (name.clone(), set.clone())).collect();
            self.cached = (Arc::downgrade(&whole), Arc::new(own));
        }
        self.cached.1.clone()
    }
}

/// The sets that a lookup asks for, at least one. The error is an errno.
pub async fn find<'a>(listing: &'a Listing, flags: u32, name: &str) -> Result<Vec<&'a Set>, i32> {
    let by_schema = flags & Message::BY_SCHEMA != 0;
    let mut found = Vec::new();
    if flags & Message::BY_PATTERN != 0 {
        let pattern = RegexBuilder::new(name).size_limit(MAX_COMPILED_PATTERN).build();
        let pattern = pattern.map_err(|_| libc::EINVAL)?;
        for set in listing.values() {
            if pattern.is_match(if by_schema { set.schema_name() } else { &set.name }) {
                found.push(set);
            }
            // A costly pattern must not hold up other clients.
            tokio::task::yield_now().await;
        }
    } else if by_schema {
        found.extend(listing.values().filter(|set| set.schema_name() == name));
    } else {
        found.extend(listing.get(name));
    }
    if found.is_empty() { Err(libc::ENOENT) } else { Ok(found) }
}
