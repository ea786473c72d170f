//! All workloads on one filesystem around a time, each with its slow and its sound times.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::{
    episodes::{self, Course},
    ledger::{Ledger, hours_around, near},
    readings::{self, Costs, Pattern},
    spans::{Spans, Time, common, length},
};
use crate::record::{
    Header, Kind, Record,
    load::{Beat, HOUR_US, Hour, Need},
};

/// One record on one mount.
pub struct Party {
    /// None for one that only shows what was usual in earlier hours.
    pub header: Option<Header>,
    pub mount: u32,
    pub hours: Vec<Hour>,
    pub course: Course,
}

/// What is blamed as one: a job on all its nodes, a whole array, or a service on all nodes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Group<'a>(Kind, &'a str, &'a str, Option<u32>);

impl<'a> Group<'a> {
    pub fn of(header: &'a Header) -> Self {
        let name = header.submission.family().unwrap_or(header.number());
        Self(header.kind, &header.node.cluster, name, header.settled_owner())
    }

    /// The same, but with each task of an array apart.
    pub fn of_job(header: &'a Header) -> Self {
        Self(header.kind, &header.node.cluster, header.number(), header.settled_owner())
    }

    pub fn owner(&self) -> Option<u32> {
        self.3
    }
}

impl Party {
    /// Those that may lie in this time, each with its hour.
    pub fn beats(&self, time: &Time) -> impl Iterator<Item = (&Hour, Beat)> {
        let is_near = |it: &&Hour| {
            it.start_us - HOUR_US / 30 < time.end
                && it.start_us + HOUR_US + HOUR_US / 30 > time.start
        };
        self.hours.iter().filter(is_near).flat_map(|hour| hour.beats().map(move |it| (hour, it)))
    }

    /// For at least half of this time.
    pub fn is_sound(&self, need: Need, time: &Time) -> bool {
        let sound = self.course.sound.iter().filter(|it| it.0 == need);
        2 * sound.map(|it| length(&common(&it.1, time))).sum::<i64>() >= length(time)
    }

    pub fn node(&self) -> &str {
        self.header.as_ref().map_or("", |it| &it.node.name)
    }
}

pub struct Survey {
    pub parties: Vec<Party>,
    /// When someone's calls of a pattern took what is usual.
    pub normal: HashMap<Pattern, Spans>,
}

impl Survey {
    /// `own` takes the place of the ledger's copy, if that has one.
    pub fn new(
        ledger: &dyn Ledger,
        filesystem: &str,
        time: &Time,
        own: Option<&Record>,
    ) -> Result<Self> {
        let (hours, near) = (hours_around(time), near(time));
        let mut load = ledger.load(filesystem, &hours)?;
        if let Some(own) = own {
            load.retain(|it| it.0 != own.header.id);
            load.extend(own.load_on(filesystem, &hours));
        }
        let mut all = BTreeMap::<_, Vec<Hour>>::new();
        load.into_iter().for_each(|(id, hour)| all.entry((id, hour.mount)).or_default().push(hour));
        let is_near = |hours: &[Hour]| hours.iter().any(|it| near.contains(&it.nominal_us()));
        let mut ids =
            Vec::from_iter(all.iter().filter(|it| is_near(it.1)).map(|it| it.0.0.clone()));
        ids.dedup();
        let headers = ledger.headers(&ids)?.into_iter().chain(own.map(|it| it.header.clone()));
        let headers = HashMap::<_, _>::from_iter(headers.map(|it| (it.id.clone(), it)));

        let mut pooled = Costs::default();
        for hours in all.values_mut() {
            hours.sort_by_key(|it| it.start_us);
            readings::each(hours.iter().flat_map(Hour::beats), |it| pooled.add(&it));
        }
        let (pooled, mut normal) = (pooled.usual(), HashMap::<_, Vec<_>>::new());
        let party = |((id, mount), hours): ((String, u32), Vec<Hour>)| {
            let (mut all, mut costs) = (Vec::new(), Costs::default());
            readings::each(hours.iter().flat_map(Hour::beats), |it| costs.add(all.push_mut(it)));
            let mut course = episodes::judge(&all, &costs.usual(), &pooled);
            course
                .normal
                .drain(..)
                .for_each(|(pattern, time)| normal.entry(pattern).or_default().push(time));
            Party { header: headers.get(&id).cloned(), mount, hours, course }
        };
        let parties = all.into_iter().map(party).collect();
        let normal =
            normal.into_iter().map(|(pattern, all)| (pattern, Spans::new(all, 0))).collect();
        Ok(Self { parties, normal })
    }

    /// Those that are known by name.
    pub fn named(&self) -> impl Iterator<Item = (&Party, &Header)> {
        self.parties.iter().filter_map(|it| Some((it, it.header.as_ref()?)))
    }
}
