//! The rest of a table: what makes its rows add up to the record's totals.

use super::{rows::Row, whole::Record};
use crate::counts::{Activity, Class, Source, Unsplit, Work};

impl Record {
    /// The rest of one of its tables, if there is any. It also has the calls that are in no row,
    /// as are most of those in a record from before format 4.
    pub fn rest<R: Row>(&self, table: &[R]) -> Option<R> {
        let mut rest = table.iter().find(|row| row.is_rest() && **row != R::default()).cloned();
        let mut in_rows = Work::default();
        table.iter().for_each(|row| in_rows += row.work());
        if let Some(more) = self.beyond(&in_rows) {
            *rest.get_or_insert_default().work_mut() += &more;
        }
        rest
    }

    fn beyond(&self, in_rows: &Work) -> Option<Work> {
        let (mut left, mut ns, mut calls) = (Work::default(), 0_u64, [0; Class::COUNT]);
        for (key, counters) in &self.totals {
            let class = key.op.class().unwrap_or(Class::Descriptor);
            calls[class as usize] += counters.ops();
            ns = ns.saturating_add(counters.ns);
            left.errors += counters.errors;
            match (class, counters.transfers.as_deref()) {
                (Class::Read, Some(it)) => {
                    left.read.bytes += counters.bytes();
                    left.fetched_bytes += it.by_source[Source::Storage as usize];
                    left.fetched_bytes += it.by_source[Source::Direct as usize];
                }
                (Class::Write, _) => left.written.bytes += counters.bytes(),
                _ => {}
            }
        }
        // By class, since the totals do not tell an `fcntl` on a lock from the others.
        for (class, calls) in Class::ALL.into_iter().zip(calls) {
            let widest = Activity::ALL.into_iter().rfind(|it| it.class() == class)?;
            left[widest].calls = calls.saturating_sub(in_rows.of_class(class).calls);
        }
        left.errors = left.errors.saturating_sub(in_rows.errors);
        left.read.bytes = left.read.bytes.saturating_sub(in_rows.read.bytes);
        left.written.bytes = left.written.bytes.saturating_sub(in_rows.written.bytes);
        left.fetched_bytes =
            left.fetched_bytes.saturating_sub(in_rows.fetched_bytes).min(left.read.bytes);
        let ns = ns.saturating_sub(in_rows.ns());
        let unsplit = Some(Unsplit { ns, ..Unsplit::default() });
        (ns > 0 || left != Work::default()).then_some(Work { unsplit, ..left })
    }
}
