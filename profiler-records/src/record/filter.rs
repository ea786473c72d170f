//! Which records to list.

use super::{
    header::{Header, Kind},
    submission::family_of,
    time::Micros,
};

/// What is empty or absent lets all pass, but for `kinds`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    pub ids: Vec<String>,
    /// Of jobs, any id that they go by.
    pub names: Vec<String>,
    /// In any case.
    pub job_names: Vec<String>,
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
    /// The latest few jobs will do.
    pub few: bool,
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
        let is_called = |name: &String| name.eq_ignore_ascii_case(&header.submission.job_name);
        let end_us = if header.running { Micros::MAX } else { header.end_us };
        (self.ids.is_empty() || self.ids.contains(&header.id))
            && (self.names.is_empty() || self.names.iter().any(|it| header.answers_to(it)))
            && (self.job_names.is_empty() || self.job_names.iter().any(is_called))
            && self.admits_kind(header.kind)
            && (self.users.is_empty() || self.users.iter().any(is_owner))
            && self.reader.is_none_or(|uid| header.uid == Some(uid))
            && self.admits_times(header.start_us, end_us)
    }

    /// What an index of own ids and of families' must be searched for, to find all that go by `names`.
    pub fn stems(&self) -> Vec<&str> {
        self.names.iter().flat_map(|it| [Some(&**it), family_of(it)]).flatten().collect()
    }

    /// As the parameters of a route. The server decides who the reader is.
    pub fn pairs(&self) -> Vec<(&'static str, String)> {
        let kinds = Vec::from_iter(self.kinds.iter().map(|kind| kind.name().to_owned()));
        let Self { ids, names, job_names, users, .. } = self;
        let texts = [
            ("id", ids),
            ("kind", &kinds),
            ("name", names),
            ("job_name", job_names),
            ("user", users),
        ];
        let times = [("since_us", self.since_us), ("until_us", self.until_us)];
        (texts.into_iter().flat_map(|(key, all)| all.iter().map(move |it| (key, it.clone()))))
            .chain(times.into_iter().filter_map(|(key, time)| Some((key, time?.to_string()))))
            .chain(self.few.then(|| ("few", "true".into())))
            .collect()
    }

    /// All but the times may be repeated.
    pub fn from_pairs(pairs: Vec<(String, String)>) -> Result<Self, String> {
        let mut filter = Self::default();
        for (key, value) in pairs {
            let time = || value.parse().map_err(|_| "a time is in microseconds since 1970");
            match key.as_str() {
                "since_us" => filter.since_us = Some(time()?),
                "until_us" => filter.until_us = Some(time()?),
                "few" => filter.few = value == "true",
                "id" => filter.ids.push(value),
                "kind" if value == "all" => filter.kinds.extend(Kind::ALL),
                "kind" => {
                    let kind = Kind::ALL.into_iter().find(|kind| kind.name() == value);
                    let kinds = Kind::ALL.each_ref().map(Kind::name).join(", ");
                    filter.kinds.push(kind.ok_or(format!("the kinds are {kinds} and all"))?);
                }
                "name" => filter.names.push(value),
                "job_name" => filter.job_names.push(value),
                "user" => filter.users.push(value),
                _ => {
                    let keys = "id, kind, name, job_name, user, since_us and until_us";
                    return Err(format!("the parameters are {keys}"));
                }
            }
        }
        Ok(filter)
    }
}
