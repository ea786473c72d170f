//! Which records to list.

use super::{
    header::{Header, Kind},
    time::Micros,
};

/// What is empty or absent lets all pass, but for `kinds`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    pub ids: Vec<String>,
    pub names: Vec<String>,
    /// With none, sessions, services and plain cgroups pass only if they are asked for by id or name.
    pub kinds: Vec<Kind>,
    /// Names or numbers.
    pub users: Vec<String>,
    /// Only what this user may see.
    pub reader: Option<u32>,
    /// Those that ran at or after this time.
    pub since_us: Option<Micros>,
    /// Those that ran at or before this time.
    pub until_us: Option<Micros>,
}

impl Filter {
    pub fn named(name: &str) -> Self {
        Self { names: vec![name.into()], ..Self::default() }
    }

    pub fn with_id(id: &str) -> Self {
        Self { ids: vec![id.into()], ..Self::default() }
    }

    /// For a file, whose records were all asked for when it was made.
    pub fn every_kind() -> Self {
        Self { kinds: Kind::ALL.into(), ..Self::default() }
    }

    pub fn admits_kind(&self, kind: Kind) -> bool {
        match kind {
            _ if self.kinds.is_empty() => {
                !kind.is_background() || !self.ids.is_empty() || !self.names.is_empty()
            }
            Kind::Later(_) if Kind::ALL.iter().all(|it| self.kinds.contains(it)) => true,
            _ => self.kinds.contains(&kind),
        }
    }

    pub fn admits_times(&self, start_us: Micros, end_us: Micros) -> bool {
        self.since_us.is_none_or(|since| end_us >= since)
            && self.until_us.is_none_or(|until| start_us <= until)
    }

    pub fn admits(&self, header: &Header) -> bool {
        let is_owner = |user: &String| {
            let uid = header.uid.or((header.kind == Kind::Job).then_some(0));
            user == header.user_name() || user.parse().is_ok_and(|wanted| uid == Some(wanted))
        };
        let end_us = if header.running { Micros::MAX } else { header.end_us };
        (self.ids.is_empty() || self.ids.contains(&header.id))
            && (self.names.is_empty() || self.names.contains(&header.name))
            && self.admits_kind(header.kind)
            && (self.users.is_empty() || self.users.iter().any(is_owner))
            && self.reader.is_none_or(|uid| header.uid == Some(uid))
            && self.admits_times(header.start_us, end_us)
    }
}
