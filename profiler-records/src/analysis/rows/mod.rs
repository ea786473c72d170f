//! The files, folders, programs and ranks of a profile. Each table is merged one record at a time
//! in bounded memory, and what has no room goes to its rest.

mod census;
mod costliest;
mod files;
mod folders;
mod grouping;
mod hiding;
mod merged;
mod numbers;
mod paths;
mod processes;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use serde::Serialize;

pub use self::{
    files::File,
    folders::Folder,
    merged::Merged,
    processes::{Program, Rank},
};
use crate::record::Record;

/// In each, the costliest is first and the rest is last. With it they add up to the profile's totals.
#[derive(Debug, Default, Serialize)]
pub struct Tables {
    pub files: Vec<Merged<File>>,
    pub folders: Vec<Merged<Folder>>,
    pub programs: Vec<Merged<Program>>,
    pub ranks: Vec<Merged<Rank>>,
}

#[derive(Default)]
pub struct Merger {
    records: u32,
    nodes: HashMap<String, u32>,
    files: files::Files,
    folders: folders::Folders,
    programs: processes::Programs,
    ranks: processes::Ranks,
}

impl Merger {
    pub fn add(&mut self, record: &Record) {
        let next = self.nodes.len() as u32;
        let node = *self.nodes.entry(record.header.node.name.clone()).or_insert(next);
        self.files.add(record, self.records, node);
        self.folders.add(record, self.records);
        self.programs.add(record, self.records);
        self.ranks.add(record);
        self.records += 1;
    }

    pub fn ungrouped_folders(&self) -> Vec<Merged<Folder>> {
        self.folders.ungrouped()
    }

    pub fn finish(self) -> Tables {
        Tables {
            files: self.files.finish(),
            folders: self.folders.finish(),
            programs: self.programs.finish(),
            ranks: self.ranks.finish(),
        }
    }
}
