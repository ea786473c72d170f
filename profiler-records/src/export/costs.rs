//! Jobs' costs as one Parquet file. Columns may be added, never changed; docs/stats.md describes them.

use std::io::Write;

use anyhow::Result;

use super::{
    parquet::{Parquet, plain_error},
    sink::{
        Column, Names, Sink, Type,
        Value::{Count, Number, Text, Time},
    },
};
use crate::{
    record::Header,
    stats::{Cost, Ranking},
};

const COLUMNS: Names = &[
    (Type::Time, "time end_time"),
    (
        Type::Text,
        "cluster record job_id kind job_name partition user account image program filesystem mount finding",
    ),
    (Type::Count, "uid"),
    (Type::Number, "io_seconds read_bytes write_bytes metadata_calls syncs lost_seconds"),
];
/// Rows in a group. Engines read few large groups quickest, and one is held in memory.
const GROUP: usize = 131_072;

pub struct File<W: Write + Send>(Box<Parquet<W>>);

impl<W: Write + Send> File<W> {
    pub fn new(out: W) -> Result<Self> {
        Ok(Self(Parquet::in_groups_of(GROUP, &Column::all(&[COLUMNS]), out)?.into()))
    }

    /// The header is that of the whole job.
    pub fn add<'a>(
        &mut self,
        header: &Header,
        image: &str,
        mut rows: impl Iterator<Item = &'a Cost>,
    ) -> Result<()> {
        let ([user, account], job_id, own) =
            (Ranking::user_and_account(header), header.job_id(), &header.submission);
        let job = [
            &*header.node.cluster,
            &header.id,
            &job_id,
            header.kind.name(),
            &own.job_name,
            &own.partition,
            &user,
            &account,
            image,
        ];
        let add = |it: &Cost| {
            let names = [&*it.program, &it.filesystem, &it.mount, &it.finding].map(Text);
            let figures = it.figures.values().map(|it| Number(Some(it)));
            let (uid, lost) = (Count(header.uid.map(u64::from)), Number(Some(it.lost_seconds)));
            self.0.row(
                &[
                    &[Time(it.start_us), Time(it.end_us)][..],
                    &job.map(Text),
                    &names,
                    &[uid],
                    &figures,
                    &[lost],
                ]
                .concat(),
            )
        };
        rows.try_for_each(add).map_err(plain_error)
    }

    pub fn finish(self) -> Result<()> {
        self.0.finish().map_err(plain_error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_names_every_column() {
        let manual = include_str!("../../../docs/stats.md");
        Column::all(&[COLUMNS])
            .iter()
            .for_each(|it| assert!(manual.contains(&format!("`{}`", it.name)), "{}", it.name));
    }
}
