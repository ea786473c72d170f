//! Reading jobs and their records, for one who may see them.

use std::rc::Rc;

use anyhow::Result;
use profiler_records::{
    profile::{
        Profile, clock,
        listing::{Job, Question},
    },
    record::{Filter, Micros, Record, Summary},
};
use rusqlite::{OptionalExtension, params};

use super::{file::Reader, list::Search};
use crate::protocol::unpack;

/// The jobs that do for a filter which asks for few.
const FEW: usize = 100;

type Place = (Micros, i64);

impl Reader {
    /// With the place of the last, if there may be more.
    pub fn jobs(&self, search: &Search) -> Result<(Vec<Job>, Option<Place>)> {
        self.at_once(|| {
            let places = self.search(search)?;
            let jobs = places.iter().map(|it| self.job(it.1)).collect::<Result<_>>()?;
            Ok((jobs, places.last().copied().filter(|_| places.len() == search.most)))
        })
    }

    /// The records of the jobs after a place, until there are about `most`.
    pub fn records(
        &self,
        filter: &Filter,
        after: Option<Place>,
        most: usize,
    ) -> Result<(Vec<Summary>, Option<Place>)> {
        let question = Question { filter: filter.clone(), ..Question::default() };
        let search = Search {
            question,
            after,
            most: if filter.few { FEW } else { most },
            ..Search::default()
        };
        self.at_once(|| {
            let mut all = Vec::new();
            for place in self.search(&search)? {
                let own = self.records_of(place.1)?.into_iter().filter(|it| {
                    (filter.ids.is_empty() || filter.ids.contains(&it.header.id))
                        && filter.reader.is_none_or(|uid| it.header.uid == Some(uid))
                });
                // One record of each is enough to find it by.
                all.extend(own.take(if filter.few { 1 } else { usize::MAX }));
                if all.len() >= most {
                    return Ok((all, Some(place)));
                }
            }
            Ok((all, None))
        })
    }

    /// With a `reader`, only if it is that user's. The inner error is of that record alone.
    pub fn record(&self, id: &str, reader: Option<u32>) -> Result<Result<Record, String>> {
        let query = "SELECT record, body, offset_us FROM records JOIN bodies USING (record)
            WHERE id = ?1 AND (?2 IS NULL OR owner = ?2)";
        let found: Option<(i64, Vec<u8>, Micros)> = (self.db().prepare_cached(query)?)
            .query_row(params![id, reader], |row| row.try_into())
            .optional()?;
        let Some((row, body, offset_us)) = found else {
            return Ok(Err("there is no such record, or it is another user's".into()));
        };
        let mut record = unpack(&body).map_err(|error| format!("a record is damaged: {error:#}"));
        if let Ok(record) = &mut record {
            clock::correct(record, offset_us);
            self.complete(row, record)?;
        }
        Ok(record)
    }

    /// These records, to be loaded as they are needed.
    pub fn profile(self: &Rc<Self>, records: Vec<Summary>, reader: Option<u32>) -> Profile {
        let own = Rc::clone(self);
        Profile::fetched(records, Rc::new(move |id| own.record(id, reader)))
    }
}
