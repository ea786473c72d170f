//! The failed calls that no healthy program has.

use std::collections::BTreeMap;

use super::Spot;
use crate::{
    counts::{Class, Errno, Op, Operation},
    record::Record,
};

const EROFS: Errno = Errno(30);
/// ENOSPC, EFBIG and EDQUOT.
const OF_ROOM: [Errno; 3] = [Errno(28), Errno(27), Errno(122)];

/// The calls on one mount that failed in one way.
pub struct Failure {
    pub calls: u64,
    /// These two are of the first.
    pub op: Operation,
    pub spot: Spot,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Way {
    /// Whether what was to be stored was not.
    pub loses_data: bool,
    /// None in the formats that kept no numbers.
    pub errno: Option<Errno>,
    pub mount: String,
}

#[derive(Default)]
pub struct Errors(pub BTreeMap<Way, Failure>);

impl Errors {
    pub fn add(&mut self, record: &Record) {
        let unnumbered = |op: Op| {
            let failures =
                record.totals.iter().filter(|it| it.0.op == op).flat_map(|it| it.1.failures());
            failures.filter(|it| it.0.is_none()).map(|it| it.1).sum::<u64>()
        };
        // `cp` tries a copy inside the kernel first, and a refusal is both a read and a write.
        let are_refused_copies = unnumbered(Op::Write) <= unnumbered(Op::Read);
        for (key, counters) in &record.totals {
            let stores =
                matches!(key.op.class(), Some(Class::Write | Class::Sync)) || key.op == Op::Close;
            for (errno, calls) in counters.failures() {
                let lacks_room = errno.is_some_and(|it| OF_ROOM.contains(&it));
                let counts = match errno {
                    None => key.op == Op::Write && !are_refused_copies,
                    // That is the source of a copy, or an attribute that is too long.
                    Some(_) if lacks_room => key.op != Op::Read && key.op != Op::Setxattr,
                    // Python tries to create its caches anywhere, but an open file was writable.
                    Some(EROFS) => key.op == Op::Write,
                    Some(errno) => errno.is_grave(),
                };
                if !counts {
                    continue;
                }
                let mount = record.mount(key).path.clone();
                let spot = Spot::of(record, key, |flow| flow.errors > 0);
                let new = Failure { calls: 0, op: key.op, spot: spot.clone() };
                let all = self
                    .0
                    .entry(Way { loses_data: stores || lacks_room, errno, mount })
                    .or_insert(new);
                if spot.window.start < all.spot.window.start {
                    (all.op, all.spot) = (key.op, spot);
                }
                all.calls += calls;
            }
        }
    }
}
