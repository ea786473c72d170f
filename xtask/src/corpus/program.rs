//! The rows of `corpus/programs.tsv`, and the files that a program leaves.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

const TABLE: &str = include_str!("../../../corpus/programs.tsv");

/// Where the programs run. It is the same everywhere, so that profiles can be judged on any machine.
pub const STAGE: &str = "/var/tmp/iolens-corpus";

#[derive(Clone, Copy)]
pub struct Program {
    pub name: &'static str,
    pub storage: &'static str,
    /// What is wrong with it, or what a healthy one does.
    pub cause: &'static str,
    pub planted: Option<Planted>,
}

/// What the first finding must tell.
#[derive(Clone, Copy)]
pub struct Planted {
    /// Any one of these, between commas.
    pub kinds: &'static str,
    /// In the folder where the program runs.
    pub culprit: &'static str,
    /// Words of its evidence.
    pub says: Option<&'static str>,
}

impl Program {
    /// With no names, all.
    pub fn named(names: &[String]) -> Result<Vec<Self>> {
        let all = TABLE.lines().skip(1).map(Self::parse).collect::<Result<Vec<_>>>()?;
        if names.is_empty() {
            return Ok(all);
        }
        let find = |name: &String| match all.iter().find(|it| it.name == name) {
            Some(program) => Ok(*program),
            None => bail!("no program {name:?} is in corpus/programs.tsv"),
        };
        names.iter().map(find).collect()
    }

    fn parse(row: &'static str) -> Result<Self> {
        let [name, storage, kinds, culprit, says, cause] = Vec::from_iter(row.split('\t'))[..]
        else {
            bail!("a row of corpus/programs.tsv has not six columns: {row:?}");
        };
        let planted = Planted { kinds, culprit, says: (says != "-").then_some(says) };
        Ok(Self { name, storage, cause, planted: (kinds != "-").then_some(planted) })
    }

    /// Rows such as `loader` and `loader-network` share one.
    pub fn script(&self) -> &'static str {
        self.name.split_once('-').map_or(self.name, |(script, _)| script)
    }

    /// The functions of its script.
    pub fn forms(&self) -> &'static [&'static str] {
        if self.planted.is_some() { &["slow", "mended"] } else { &["healthy"] }
    }

    /// Its profile, and the file with the seconds that its shell measured.
    pub fn files(&self, folder: &Path, form: &str) -> [PathBuf; 2] {
        ["iolens", "seconds"].map(|ending| folder.join(format!("{}-{form}.{ending}", self.name)))
    }
}

/// The folder in which each program runs.
pub fn work() -> PathBuf {
    Path::new(STAGE).join("work")
}
