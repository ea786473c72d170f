//! What the row of a file or a folder knows of its path: where that is, and who named it.

/// The user of a path that an earlier daemon stored.
pub const UNKNOWN_USER: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
pub struct Place {
    /// A path can lead to several. This is the one that had most of the time, if any had over half.
    pub mount: Option<u32>,
    lead_ns: u64,
    /// The first ordinary user who used it, or root.
    pub uid: u32,
}

impl Place {
    pub fn new(mount: Option<u32>, ns: u64, uid: u32) -> Self {
        Self { mount, lead_ns: ns, uid }
    }

    pub fn absorb(&mut self, other: Self) {
        if self.uid == 0 {
            self.uid = other.uid;
        }
        if self.mount == other.mount {
            self.lead_ns = self.lead_ns.saturating_add(other.lead_ns);
        } else if self.mount.is_some() && self.lead_ns >= other.lead_ns {
            self.lead_ns -= other.lead_ns;
        } else {
            (self.mount, self.lead_ns) = (other.mount, other.lead_ns.saturating_sub(self.lead_ns));
        }
    }
}
