//! The sets whose every sample one connection is sent.

use std::collections::BTreeMap;

use crate::ldms::{
    sets::{Listing, Set},
    wire::{Link, LinkError, Message},
};

/// Real readers take messages of up to 1 MiB.
const PART: usize = 512 << 10;

/// By the set's token: the reader's token for it, and its last sample.
#[derive(Default)]
pub struct Pushes(BTreeMap<u64, (u64, Set)>);

impl Pushes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn start(&mut self, set: &Set, reader_token: u64) {
        self.0.insert(set.id.into(), (reader_token, set.clone()));
    }

    /// A reader cancels once for each push that it gets, and expects one last push in all.
    pub async fn cancel(&mut self, link: &mut Link, set_token: u64) -> Result<(), LinkError> {
        let Some((reader_token, _)) = self.0.remove(&set_token) else { return Ok(()) };
        let last =
            Message::Push { reader_token, last: true, more: false, offset: 0, bytes: Vec::new() };
        link.send(&last.frame()).await
    }

    /// Sends each set. One that has gone is sent a last time, or its reader would wait for ever.
    pub async fn send(&mut self, link: &mut Link, listing: &Listing) -> Result<(), LinkError> {
        let current = |set: &Set| listing.get(&set.name).filter(|new| new.id == set.id);
        for &mut (reader_token, ref mut set) in self.0.values_mut() {
            let gone = current(set).map(|new| set.clone_from(new)).is_none();
            let image = set.read(0..set.size()).unwrap_or_default();
            for (offset, bytes) in (0..).step_by(PART).zip(image.chunks(PART)) {
                let more = offset as usize + bytes.len() < image.len();
                let (last, bytes) = (gone && !more, bytes.to_vec());
                link.send(&Message::Push { reader_token, last, more, offset, bytes }.frame())
                    .await?;
            }
        }
        self.0.retain(|_, (_, set)| current(set).is_some());
        Ok(())
    }
}
