//! Finding a job by any name that its user knows.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::{Result, bail};

use super::{gathered::Profile, groups::by_job};
use crate::{
    record::{Filter, Header, Kind, Micros, Summary, family_of, split_step},
    text::{format::some_of, terminal::inert},
};

/// Lists the records that its caller may see.
pub type Source<'a> = &'a dyn Fn(&Filter) -> Result<Profile>;

pub struct Found {
    /// Without a record if there is no such job. It may tell of damage and outages even then.
    pub profile: Profile,
    /// How many jobs go by that name.
    pub namesakes: usize,
}

/// The latest job with this id or name, the container or unit with this name, or what has a record
/// with this id. With an `anchor`, it is the one that has that record.
pub fn find(source: Source, name: &str, anchor: Option<&str>) -> Result<Found> {
    let name = name.trim();
    let name = name.strip_suffix("[]").unwrap_or(name);
    let mut found = by_id(source, name, anchor)?;
    if !found.profile.is_empty() {
        return Ok(found);
    }
    if let Some((id, step)) = split_step(name) {
        let mut whole = by_id(source, id, anchor)?;
        if !whole.profile.is_empty() {
            let steps = whole.profile.keep_step(step)?;
            if whole.profile.is_empty() {
                bail!("job {id} has no step {step}; it has {}", inert(some_of(steps)));
            }
            return Ok(whole);
        }
    }
    let own = source(&Filter::with_id(name))?;
    if let Some(Summary { header, .. }) = own.summaries().next() {
        let id = header.submission.part_id().unwrap_or_else(|| header.number().into());
        return by_id(source, &id, Some(name));
    }
    if found.profile.damaged.is_empty() {
        found.profile.damaged = own.damaged;
    }
    let named = source(&Filter { job_names: vec![name.into()], few: true, ..Filter::default() })?;
    let whole_id = |it: &Header| it.submission.family().unwrap_or(it.number()).to_owned();
    let Some(Summary { header, .. }) = named.summaries().last() else { return Ok(found) };
    let namesakes = HashSet::<_>::from_iter(named.summaries().map(|it| whole_id(&it.header))).len();
    Ok(Found { namesakes, ..by_id(source, &whole_id(header), Some(&header.id))? })
}

/// The records of one job, or of all parts of one family.
struct Candidate<'a>(Vec<&'a Summary>);

impl Candidate<'_> {
    fn owner(&self) -> Option<&Header> {
        self.0.iter().map(|it| &it.header).find(|it| it.settled_owner().is_some())
    }

    fn start_us(&self) -> Option<Micros> {
        self.0.iter().map(|it| it.header.start_us).min()
    }

    /// Any user can give a container a job's id as its name, or claim one in a job's environment.
    fn rank(&self, id: &str) -> (bool, bool) {
        (self.0[0].header.kind == Kind::Job, self.0.iter().any(|it| it.header.name == id))
    }
}

/// Of these records, in the order of their starts, those of the latest job or family with this id.
pub fn latest<'a>(all: impl Iterator<Item = &'a Summary>, id: &str) -> Vec<&'a Summary> {
    let all = candidates(all, id).into_iter();
    all.max_by_key(|it| (it.rank(id), it.start_us())).map_or(Vec::new(), |it| it.0)
}

fn by_id(source: Source, id: &str, anchor: Option<&str>) -> Result<Found> {
    let mut profile = source(&Filter::named(id))?;
    // Not those whose claim to be a task has been found false.
    profile.retain(|it| it.header.answers_to(id));
    let mut all = candidates(profile.summaries(), id);
    all.retain(|it| anchor.is_none_or(|anchor| it.0.iter().any(|it| it.header.id == anchor)));
    let best = all.iter().map(|it| it.rank(id)).max();
    let (namesakes, is_claimed) = (all.len(), best == Some((true, false)));
    all.retain(|it| Some(it.rank(id)) == best);
    let owners = |all: &[Candidate]| {
        BTreeMap::from_iter(all.iter().filter_map(Candidate::owner).map(|it| (it.uid, it.owner())))
    };
    if is_claimed && owners(&all).len() > 1 {
        let family = family_of(id).unwrap_or(id);
        let first = source(&Filter::named(family))?;
        let first = first.summaries().filter(|it| it.header.name == family).last();
        let Some(uid) = first.filter(|it| it.header.kind == Kind::Job).map(|it| it.header.uid)
        else {
            let users = inert(some_of(owners(&all).values()));
            bail!("jobs of {users} all claim to be {id}; name one by its own number");
        };
        all.retain(|it| it.owner().is_some_and(|it| it.uid == uid));
    }
    let latest = all.iter().max_by_key(|it| it.start_us());
    let ids =
        HashSet::<_>::from_iter(latest.iter().flat_map(|it| &it.0).map(|it| it.header.id.clone()));
    profile.retain(|it| ids.contains(&it.header.id));
    Ok(Found { profile, namesakes })
}

fn candidates<'a>(all: impl Iterator<Item = &'a Summary>, id: &str) -> Vec<Candidate<'a>> {
    let (mut singles, mut families) = (Vec::new(), BTreeMap::<_, BTreeMap<_, _>>::new());
    for group in by_job(all) {
        match group.iter().map(|it| &it.header).find(|it| it.submission.family() == Some(id)) {
            // A part's later attempt takes the place of the earlier.
            Some(it) => {
                _ = families
                    .entry((it.uid, &it.node.cluster))
                    .or_default()
                    .insert(it.number(), group)
            }
            None => singles.push(group),
        }
    }
    // A part that ended before it ran anything has not said that it is one.
    let mut families = Vec::from_iter(families.into_values().map(|parts| {
        let numbers = BTreeSet::from_iter(parts.keys().copied());
        (numbers, Vec::from_iter(parts.into_values().flatten()))
    }));
    singles.retain(|group| {
        let header = &group[0].header;
        let fits = |(numbers, all): &&mut (BTreeSet<&str>, Vec<&Summary>)| {
            let first = &all[0].header;
            header.kind == Kind::Job
                && header.submission.attempt.is_none()
                && !numbers.contains(header.number())
                && (first.uid, &first.node.cluster) == (header.uid, &header.node.cluster)
        };
        families.iter_mut().find(fits).map(|(_, all)| all.extend(group)).is_none()
    });
    singles.into_iter().chain(families.into_iter().map(|it| it.1)).map(Candidate).collect()
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;
    use crate::record::{Record, Submission};

    /// Each has its number, its owner, and what it says of itself, such as `4711_2 train 1`.
    fn found(all: &[(&str, u32, &str)], name: &str) -> String {
        let record = |(at, &(number, uid, claims)): (usize, &(&str, u32, &str))| {
            let mut record = Record::of_job(number, "a");
            let [id, name, attempt] = claims.split(' ').collect::<Vec<_>>()[..] else { panic!() };
            let part = |sign| id.split_once(sign).map(|it| (it.0.into(), it.1.parse().ok()));
            let (array_job_id, array_task_id) = part('_').unwrap_or_default();
            let (het_job_id, het_job_offset) = part('+').unwrap_or_default();
            let header = &mut record.header;
            header.submission = Submission {
                job_name: name.into(),
                attempt: attempt.parse().ok(),
                job_number: id.strip_prefix('=').unwrap_or_default().into(),
                array_job_id,
                array_task_id,
                het_job_id,
                het_job_offset,
                ..Submission::default()
            };
            (header.id, header.uid, header.user) = (format!("r{at}"), Some(uid), format!("u{uid}"));
            [header.start_us, header.end_us] = [header.start_us + at as i64; 2];
            record.summary()
        };
        let source = |filter: &Filter| {
            let own = all.iter().enumerate().map(record).filter(|it| filter.admits(&it.header));
            Ok(Profile::fetched(own.collect(), Rc::new(|_| unreachable!())))
        };
        match find(&source, name, None) {
            Ok(it) => Vec::from_iter(it.profile.summaries().map(|it| &*it.header.id)).join(" "),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn a_job_goes_by_every_name_that_its_user_knows() {
        let all = [
            ("4712", 1, "4711_1 train 1"),
            ("4711", 1, "4711_2 train 1"),
            ("4712", 1, "4711_1 train 2"),
            ("20", 1, "20+0 couple 1"),
            ("21", 1, "20+1 couple 1"),
            ("s5K2MRT4W9H7C0", 1, "=30 short 1"),
        ];
        for (name, ids) in [
            ("4711", "r1 r2"),
            (" 4711[] ", "r1 r2"),
            ("4711_2", "r1"),
            ("4711_1", "r2"),
            ("4712", "r2"),
            ("r0", "r0"),
            ("r1", "r1"),
            ("Train", "r1 r2"),
            ("20", "r3 r4"),
            ("20+1", "r4"),
            ("30", "r5"),
            ("4711_3", ""),
        ] {
            assert_eq!(found(&all, name), ids, "{name}");
        }
    }

    #[test]
    fn what_a_job_claims_takes_no_name_from_another() {
        let all = [
            ("4712", 1, "4711_1 train 1"),
            ("4711", 1, "4711_2 train 1"),
            // Submitted by a task, whose variables it has inherited.
            ("4800", 1, "4711_2 next 1"),
            ("4900", 2, "4711_1 4711 1"),
            ("sAAAAAAAAAAAAA", 2, "=4712 x 1"),
        ];
        let found = |name| found(&all, name);
        assert_eq!(["4711", "4711_1", "4711_2", "4712"].map(found), ["r0 r1", "r0", "r1", "r0"]);
        let unsettled = self::found(&[all[0], all[3]], "4711_1");
        assert!(unsettled.starts_with("jobs of u1, u2 all claim"), "{unsettled}");
    }
}
