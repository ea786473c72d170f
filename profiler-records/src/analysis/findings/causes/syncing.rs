//! A sync, or a commit, for each small record.

use std::collections::HashSet;

use crate::{
    analysis::findings::{
        claim::Claim,
        clues::Clues,
        content,
        finding::{Finding, Kind},
        place::Place,
        scene::{Bar, Scene},
    },
    counts::Activity::{self, Close, Open, Read, Seek, Sync, Write},
    record::path::parent,
    text::format::bytes,
};

const LEAST_SYNCS: u64 = 20;
/// A sync that follows more takes its time for that data, and is no fault.
const MOST_BYTES_EACH: f64 = (1 << 20) as f64;
/// Bytes per second at which the one sync that remains would write.
const SYNC_RATE: f64 = 200e6;
/// From so many syncs of each file on, its other calls are made record by record too.
const SYNCS_PER_FILE: f64 = 5.0;
/// More for each sync are of queries, which larger transactions would not spare.
const MOST_READS_EACH: f64 = 20.0;
const ADVICE: &str = "Sync once for each batch or checkpoint, not for each record or file. \
    In a database, use larger transactions.";
const FOR_SQLITE: &str = "Put many rows into one SQLite transaction (BEGIN ... COMMIT). If each must be \
    committed, use PRAGMA journal_mode=WAL with synchronous=NORMAL on a local disk.";

pub fn find(scene: &mut Scene, _: &Clues) {
    let is_synced = |it: &Place| {
        it.calls(Sync) > 0.0 && (it.work.written.bytes as f64) < MOST_BYTES_EACH * it.calls(Sync)
    };
    let committed = scene
        .places
        .iter()
        .filter(|it| it.is_database && is_synced(it) && it.calls(Sync) >= SYNCS_PER_FILE);
    let databases = HashSet::<_>::from_iter(committed.map(|it| database(&it.path)));
    let folders = HashSet::<_>::from_iter(databases.iter().map(|it| parent(it)));
    // Each commit also looks for its journal in the folder, removes it and syncs the folder.
    let commits = |it: &Place| match it.is_file() {
        true => databases.contains(database(&it.path)),
        false => folders.contains(&*it.path) && it.work.transfers() == 0,
    };
    let claim = |place: &Place| {
        let is_by_record =
            place.files > 0 && place.calls(Sync) >= SYNCS_PER_FILE * place.files as f64;
        if commits(place) {
            let mut own = Vec::from(Activity::ALL);
            own.retain(|&it| {
                it != Read || place.calls(Read) <= MOST_READS_EACH * place.calls(Sync)
            });
            return Some(Claim::default().calls(place, &own, 1.0));
        }
        // A mount does not tell whether its writes are the synced ones, unless they are as many.
        let others: &[_] = match is_by_record {
            true => &[Write, Open, Close, Seek],
            false if 2.0 * place.calls(Sync) >= place.calls(Write) && place.files == 0 => &[Write],
            false => &[],
        };
        let saved = place.seconds(Sync) - place.work.written.bytes as f64 / SYNC_RATE;
        is_synced(place)
            .then(|| Claim::default().calls(place, others, 0.5).seconds(place, Sync, saved))
    };
    let cases = scene.cases(commits, claim);
    for mut case in cases.into_iter().filter(|it| it.work[Sync].calls >= LEAST_SYNCS) {
        let places = case.claims.iter().map(|it| &scene.places[it.0]);
        let file = places.filter(|it| it.is_database).max_by_key(|it| it.work.ns());
        if let Some(file) = file {
            (case.path, case.folder) = (Some(database(&file.path).into()), None);
            (case.program, case.rank) = (file.program.clone(), file.only_rank);
        }
        let evidence = format!(
            "{} synced {}{} {} times, once for each {} written. A sync took {}.",
            case.subject(),
            file.map_or("", |_| "the database "),
            case.object(),
            case.calls(Sync),
            bytes(case.work.written.bytes as f64 / case.work[Sync].calls as f64),
            case.each(Sync),
        );
        let advice = file.map_or(ADVICE, |_| FOR_SQLITE);
        scene.tell(case, Bar::Usual, Finding::new(Kind::FrequentFsync, evidence, advice));
    }
}

fn database(path: &str) -> &str {
    content::database_of(path).unwrap_or(path)
}
