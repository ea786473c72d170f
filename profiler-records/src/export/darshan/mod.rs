//! The records of one job as a Darshan log. docs/profilers.md says what each counter holds.

mod heat_map;
mod job;
mod layout;
mod posix;
mod ranks;
mod uses;

use std::{collections::BTreeMap, io::Write};

use anyhow::{Context, Result};
use twox_hash::XxHash64;

use self::{
    heat_map::Series,
    job::Job,
    layout::Region,
    posix::Setting,
    ranks::{File, Ranks, Users, Who},
    uses::Use,
};
use crate::{counts::Class, record::Record, text::terminal::inert};

#[derive(Default)]
pub struct Log {
    job: Option<Job>,
    ranks: Ranks,
    files: BTreeMap<String, File>,
    others: BTreeMap<String, File>,
    series: Vec<(Who, Series)>,
    /// A timeline is of a whole node, so then there is no heat map.
    has_node_of_several_ranks: bool,
    has_metadata: bool,
    is_partial: bool,
}

impl Log {
    pub fn add(&mut self, record: &Record) {
        self.job.get_or_insert_with(|| Job::new(&record.header)).add(record);
        for file in uses::files(record) {
            let users = self.ranks.users(record, file.ranks.iter().copied());
            self.files.entry(inert(&file.path)).or_default().add(users, &file.into());
        }
        let everyone = self.ranks.users(record, record.rows.ranks.iter().filter_map(|it| it.rank));
        for (name, work) in uses::others(record) {
            self.is_partial |= work.bytes() > 0;
            let used = Use { work, ..Use::default() };
            self.others.entry(inert(name)).or_default().add(everyone, &used);
        }
        match everyone {
            Users::One(who) => self.series.push((who, Series::of(record))),
            Users::Several(_) => self.has_node_of_several_ranks = true,
        }
        let mut classes = record.totals.keys().filter_map(|key| key.op.class());
        self.has_metadata |=
            classes.any(|it| !matches!(it, Class::Read | Class::Write | Class::Fault));
        self.is_partial |=
            !record.gaps.is_empty() || record.losses.iter().any(|it| !it.what.is_detail());
    }

    pub fn write(self, lacks_nodes: bool, out: impl Write) -> Result<()> {
        let job = self.job.context("there is no record to write")?;
        let numbering = self.ranks.numbering();
        let setting = Setting { start_us: job.start_us(), has_metadata: self.has_metadata };
        let (mut names, mut records, mut modules) = (Region::default(), Region::default(), vec![]);

        let has_files = self.files.len() + self.others.len() > 0;
        for (files, is_one_file) in [(self.files, true), (self.others, false)] {
            for (name, file) in files {
                let id = XxHash64::oneshot(is_one_file.into(), name.as_bytes());
                names.name(id, &name)?;
                for (owner, used) in file.records(&numbering, is_one_file) {
                    posix::put(&mut records, id, &owner, &used, &setting)?;
                }
            }
        }
        modules.extend(has_files.then_some((layout::POSIX, records)));

        if !self.has_node_of_several_ranks {
            let series = self.series.into_iter().map(|(who, it)| (numbering.of(who), it));
            if let Some(map) =
                heat_map::region(&Vec::from_iter(series), job.start_us(), job.end_us())?
            {
                names.name(heat_map::ID, heat_map::NAME)?;
                modules.push((layout::HEAT_MAP, map));
            }
        }
        let is_partial = has_files && (self.is_partial || lacks_nodes);
        Ok(layout::write(job.region(numbering.count)?, names, modules, is_partial, out)?)
    }
}
