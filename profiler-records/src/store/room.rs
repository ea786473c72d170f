//! Keeping a history within its age and its size. Room is taken from the user who holds most: the
//! detail of their oldest records first, and whole records once little of what they hold is detail.
//! What a site server still lacks never expires, and gives nothing while any other record can.

use std::collections::{HashMap, VecDeque};

use rusqlite::{Connection, params};

use super::{
    error::{Error, Fault},
    open::{Store, log_bytes},
    read::{all, load},
    write::{Unsaved, save},
};
use crate::record::Micros;

/// Whole records go once detail is under this part of a user's holding. If all detail had to go
/// first, a full history would strip each new record as it came.
const DETAIL_PARTS: u64 = 4;
/// This part of the room is freed beyond the need, so that the next save need not do it all again.
const SLACK_PARTS: u64 = 50;
const IS_AWAITED: &str = "(unsent NOT NULL AND EXISTS (SELECT 1 FROM site))";

impl Store {
    /// Removes the finished records and the outages that ended before a steady time.
    pub fn expire(&self, before_steady_us: Micros) -> Result<(), Error> {
        self.atomically(|db| {
            let records = &*format!(
                "DELETE FROM records WHERE record IN
                (SELECT record FROM keeping WHERE steady_end_us < ? AND NOT {IS_AWAITED}) AND NOT running"
            );
            let mut removed = 0;
            for statement in [records, "DELETE FROM outages WHERE steady_end_us < ?"] {
                removed += db.prepare_cached(statement)?.execute([before_steady_us])?;
            }
            if removed > 0 { shrink(db) } else { Ok(()) }
        })
    }

    /// Makes the file fit in `most_bytes`, with its write-ahead log. It stops at a running record
    /// that must give up detail, and returns its id: only its writer can change that. Those that
    /// are `bare` have no more to give.
    pub fn make_room(&self, most_bytes: u64, bare: &[String]) -> Result<Option<String>, Error> {
        let most_bytes = most_bytes - log_bytes(most_bytes);
        self.atomically(|db| {
            if used_bytes(db)? <= most_bytes {
                return Ok(None);
            }
            let is_full =
                || Ok::<_, Fault>(used_bytes(db)? > most_bytes - most_bytes / SLACK_PARTS);
            let mut running = None;
            for spares_awaited in [true, false] {
                if running.is_some() || !is_full()? {
                    break;
                }
                let mut holdings = holdings(db, bare, spares_awaited)?;
                while running.is_none() && is_full()? {
                    let able = holdings.values_mut().filter(|it| it.can_give());
                    let Some(most) = able.max_by_key(|it| it.bytes) else { break };
                    running = most.give(db)?;
                }
            }
            shrink(db)?;
            Ok(running)
        })
    }
}

#[derive(Clone, Copy)]
struct Held {
    record: i64,
    is_running: bool,
    bytes: u64,
    detail_bytes: u64,
}

/// One user's records, the oldest first.
#[derive(Default)]
struct Holding {
    bytes: u64,
    detail_bytes: u64,
    /// Those that have no detail left and have finished.
    bare: VecDeque<Held>,
    detailed: VecDeque<Held>,
}

impl Holding {
    fn add(&mut self, held: Held) {
        self.bytes += held.bytes;
        self.detail_bytes += held.detail_bytes;
        match (held.detail_bytes, held.is_running) {
            (0, true) => {}
            (0, false) => self.bare.push_back(held),
            _ => self.detailed.push_back(held),
        }
    }

    fn can_give(&self) -> bool {
        !self.bare.is_empty() || !self.detailed.is_empty()
    }

    /// Takes one step. Returns the id of a running record if it is that one's turn.
    fn give(&mut self, db: &Connection) -> Result<Option<String>, Fault> {
        let is_lean = self.detail_bytes < self.bytes / DETAIL_PARTS || self.detailed.is_empty();
        if let Some(oldest) = self.bare.pop_front_if(|_| is_lean) {
            self.bytes -= oldest.bytes;
            db.prepare_cached(
                "UPDATE site SET dropped = dropped + (SELECT unsent NOT NULL FROM keeping WHERE record = ?)",
            )?
            .execute([oldest.record])?;
            db.prepare_cached("DELETE FROM records WHERE record = ?")?.execute([oldest.record])?;
            return Ok(None);
        }
        let Some(before) = self.detailed.pop_front() else { return Ok(None) };
        if before.is_running {
            let query = "SELECT id FROM records WHERE record = ?";
            return Ok(Some(db.query_row(query, [before.record], |row| row.get(0))?));
        }
        self.bytes -= before.bytes;
        self.detail_bytes -= before.detail_bytes;
        let has_shed = match load(db, before.record) {
            Ok(mut record) => {
                let sums = record.summary().totals;
                record.shed() && save(db, &record, &sums, Unsaved::All).map(|_| true)?
            }
            // It goes whole in its turn.
            Err(Fault::Record { .. }) => false,
            Err(fault) => return Err(fault),
        };
        let after = measure(db, before.record, false, has_shed)?;
        self.add(after);
        if after.detail_bytes > 0 {
            self.detailed.rotate_right(1);
        }
        Ok(None)
    }
}

fn holdings(
    db: &Connection,
    bare: &[String],
    spares_awaited: bool,
) -> Result<HashMap<u32, Holding>, Fault> {
    let query = &format!(
        "SELECT record, holder, running, bytes, detail_bytes, iif(running, id, NULL), {IS_AWAITED}
        FROM keeping JOIN records USING (record) ORDER BY running, steady_end_us"
    );
    type Row = (i64, u32, bool, Option<u64>, Option<u64>, Option<String>, bool);
    let mut holdings = HashMap::<_, Holding>::new();
    for row in all(db, query, [], |row| Ok(Row::try_from(row)?))? {
        let held = match row {
            (record, _, is_running, .., Some(ref id), _) => {
                measure(db, record, is_running, !bare.contains(id))?
            }
            (record, _, is_running, Some(bytes), Some(detail_bytes), ..) => {
                Held { record, is_running, bytes, detail_bytes }
            }
            (record, _, is_running, ..) => measure(db, record, is_running, true)?,
        };
        let holding = holdings.entry(row.1).or_default();
        if spares_awaited && row.6 { holding.bytes += held.bytes } else { holding.add(held) }
    }
    Ok(holdings)
}

/// Estimates a record's size, and notes it. Detail is what it has beyond one total and one flow
/// for each mount and operation, and the rest of each table of rows.
fn measure(db: &Connection, record: i64, is_running: bool, can_shed: bool) -> Result<Held, Fault> {
    let query = "SELECT * FROM
        (SELECT count(*), count(DISTINCT mount || op), total(40 + length(latency) + coalesce(length(errors_by_number), 0)
            + coalesce(length(size) + length(throughput) + 2 * length(bytes_by_interface), 0))
            FROM totals WHERE record = ?1),
        (SELECT count(*), total(70 + length(flows) + length(usage)) FROM points WHERE record = ?1),
        (SELECT count(*), total(60 + length(cgroup) + length(image)) FROM workloads WHERE record = ?1),
        (SELECT total(15 + length(name)) FROM phases WHERE record = ?1 AND phase > 0),
        (SELECT total(25) + (SELECT total(60 + length(folders) + length(beats)) FROM load WHERE record = ?1)
            FROM marks WHERE record = ?1)";
    let (
        totals,
        least,
        totals_bytes,
        points,
        points_bytes,
        workloads,
        workloads_bytes,
        phases,
        marks_and_load,
    ) = db.prepare_cached(query)?.query_row([record], |row| {
        <(f64, f64, f64, f64, f64, f64, f64, f64, f64)>::try_from(row)
    })?;
    const HEADER_BYTES: f64 = 500.0;
    let (rows_bytes, rests_bytes) = measure_rows(db, record)?;
    let all = HEADER_BYTES
        + totals_bytes
        + points_bytes
        + workloads_bytes
        + phases
        + marks_and_load
        + rows_bytes;
    let kept = least / totals.max(1.0);
    let bare = HEADER_BYTES
        + rests_bytes
        + totals_bytes * kept
        + points_bytes * kept / points.max(1.0)
        + workloads_bytes * (2.0 / workloads).min(1.0);
    let detail_bytes = if can_shed { (all - bare) as u64 } else { 0 };
    let held = Held { record, is_running, bytes: all as u64, detail_bytes };
    db.prepare_cached("UPDATE keeping SET bytes = ?, detail_bytes = ? WHERE record = ?")?
        .execute(params![held.bytes, held.detail_bytes, record])?;
    Ok(held)
}

/// The bytes of a record's files, folders, programs and ranks, and of the rests among them.
fn measure_rows(db: &Connection, record: i64) -> Result<(f64, f64), Fault> {
    const TABLES: [(&str, &str, &str); 4] = [
        (
            "files",
            "path = ''",
            "octet_length(path) + length(ranks) + length(phases) + octet_length(programs)",
        ),
        ("folders", "path = ''", "octet_length(path) + length(sample)"),
        ("programs", "name = ''", "octet_length(name)"),
        ("ranks", "rank IS NULL", "length(step) + coalesce(length(over_time), 0)"),
    ];
    let parts = TABLES.map(|(table, is_rest, own)| {
        format!(
            "SELECT {is_rest} AS is_rest, 130 + {own}
                + coalesce(length(calls_by_activity) + length(ns_by_activity), 0) AS bytes
            FROM {table} WHERE record = ?1"
        )
    });
    let query =
        format!("SELECT total(bytes), total(bytes * is_rest) FROM ({})", parts.join(" UNION ALL "));
    Ok(db.prepare_cached(&query)?.query_row([record], |row| row.try_into())?)
}

fn used_bytes(db: &Connection) -> Result<u64, Fault> {
    let query = "SELECT (page_count - freelist_count) * page_size
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    Ok(db.prepare_cached(query)?.query_row([], |row| row.get(0))?)
}

fn shrink(db: &Connection) -> Result<(), Fault> {
    // It gives one page back at each step.
    let mut statement = db.prepare("PRAGMA incremental_vacuum")?;
    let mut steps = statement.query([])?;
    while steps.next()?.is_some() {}
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        counts::Op,
        record::{Filter, Record, Summary, testing::calls},
    };

    const MIB: u64 = 1 << 20;

    /// Each phase lasts two seconds, and writes a byte in each.
    fn job(id: u32, uid: u32, phases: u32) -> Record {
        let mut record = Record::of_job(&id.to_string(), "a");
        record.header.start_us += Micros::from(id);
        (record.header.end_us, record.header.uid) = (record.header.start_us, Some(uid));
        for phase in 0..phases {
            record.mark(&phase.to_string());
            (0..2).for_each(|_| record.second(&[(Op::Write, calls(Op::Write, 1, 1, 1))]));
        }
        record
    }

    fn history(records: impl Iterator<Item = Record>) -> (Store, tempfile::TempDir) {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::keep(&folder.path().join("history"), MIB).unwrap();
        records.for_each(|record| store.add(&record).unwrap());
        store.adopt(0).unwrap();
        (store, folder)
    }

    fn of_user(store: &Store, uid: u32) -> Vec<Summary> {
        store.list(&Filter { reader: Some(uid), ..Filter::default() }).unwrap().summaries
    }

    fn file_bytes(store: &Store) -> u64 {
        4096 * store.db.pragma_query_value(None, "page_count", |row| row.get::<_, u64>(0)).unwrap()
    }

    #[test]
    fn one_users_many_phases_cost_that_user_detail_and_nobody_a_total() {
        let (small, large) = ((0..51).map(|id| job(id, 1, 3)), (51..58).map(|id| job(id, 2, 1000)));
        let (store, _folder) = history(small.chain(large));
        assert!(file_bytes(&store) > 3 * MIB);

        assert_eq!(store.make_room(MIB, &[]).unwrap(), None);

        let facts = |uid| {
            Vec::from_iter(of_user(&store, uid).iter().map(|it| (it.totals.writes, it.complete)))
        };
        assert_eq!(facts(1), [(6, true); 51]);
        assert_eq!(facts(2)[..6], [(2000, false); 6]);
        assert_eq!(facts(2)[6].0, 2000);
        assert!(file_bytes(&store) <= MIB);
    }

    #[test]
    fn rows_count_in_a_records_size() {
        let mut record = job(0, 1, 0);
        for at in 0..200 {
            let path = format!("/{at}/{}", "x".repeat(200));
            record.use_file(&path, ("sh", None), &[(Op::Write, 1, 1, 1)]);
        }
        record.shorten(|points| points.len() == 1);
        let (store, _folder) = history([job(1, 1, 0)].into_iter());
        let before = file_bytes(&store);
        store.add(&record).unwrap();

        let share = measure(&store.db, 2, false, true).unwrap().detail_bytes as f64
            / (file_bytes(&store) - before) as f64;
        assert!((0.7..1.4).contains(&share), "{share}");
    }

    #[test]
    fn a_flood_of_small_jobs_loses_its_own_oldest_and_its_newest_stay_whole() {
        let (few, flood) = ((0..5).map(|id| job(id, 1, 3)), (5..2000).map(|id| job(id, 2, 3)));
        let (store, _folder) = history(few.chain(flood));

        assert_eq!(store.make_room(MIB, &[]).unwrap(), None);

        assert_eq!(of_user(&store, 1).iter().filter(|it| it.complete).count(), 5);
        let left = of_user(&store, 2);
        let names = left.iter().map(|it| it.header.name.parse::<usize>().unwrap());
        assert!(
            (200..1500).contains(&left.len()) && names.eq(2000 - left.len()..2000),
            "{}",
            left.len()
        );
        assert!(left.iter().rev().take(50).all(|it| it.complete) && file_bytes(&store) <= MIB);
    }

    #[test]
    fn what_the_site_lacks_never_expires_and_is_the_last_to_make_room() {
        let (sent, flood) = ((0..300).map(|id| job(id, 1, 3)), (300..700).map(|id| job(id, 2, 3)));
        let (store, _folder) = history(sent.chain(flood));
        store.set_sending(true).unwrap();
        store.unsent(300, [0; 2]).unwrap().iter().for_each(|it| store.was_sent(it).unwrap());
        let whole = |uid| of_user(&store, uid).iter().filter(|it| it.complete).count();

        store.make_room(file_bytes(&store), &[]).unwrap();
        assert!(whole(1) < 300 && whole(2) == 400);
        store.expire(Micros::MAX).unwrap();
        assert_eq!([1, 2].map(whole), [0, 400]);

        store.make_room(MIB / 2, &[]).unwrap();
        let backlog = store.backlog().unwrap();
        assert!(backlog.dropped > 0 && backlog.dropped + backlog.waiting == 400, "{backlog:?}");
    }

    #[test]
    fn a_running_record_is_left_to_its_writer_and_never_expires() {
        let mut running = job(0, 1, 3000);
        running.header.running = true;
        let (store, _folder) = history([running.clone(), job(1, 2, 1), job(2, 2, 1)].into_iter());

        assert_eq!(store.make_room(MIB, &[]).unwrap().as_ref(), Some(&running.header.id));
        store.expire(job(2, 2, 1).header.end_us).unwrap();
        assert_eq!([1, 2].map(|uid| of_user(&store, uid).len()), [1, 1]);
        store.expire(Micros::MAX).unwrap();
        assert_eq!([1, 2].map(|uid| of_user(&store, uid).len()), [1, 0]);
        assert_eq!(store.make_room(MIB, &[running.header.id]).unwrap(), None);
    }
}
