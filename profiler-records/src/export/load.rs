//! The table `load`.

use anyhow::Result;

use super::{
    selection::Selection,
    sink::{
        Emit, Names, Type,
        Value::{Count, Number, Text, Time},
    },
};
use crate::{
    record::{Kind, Record},
    text::time::seconds,
};

pub const COLUMNS: Names = &[
    (Type::Time, "time"),
    (Type::Number, "interval_seconds"),
    (Type::Text, "cluster node record job_id user kind name mount fstype filesystem folder op"),
    (Type::Count, "ops bytes waits stored"),
    (Type::Number, "wait_seconds pending_seconds load_seconds"),
];

pub fn rows<'r>(record: &'r Record, selection: &Selection, emit: Emit<'_, 'r>) -> Result<()> {
    let header = &record.header;
    let job_id = if header.kind == Kind::Job { &*header.name } else { record.job_id() };
    let who = [&*header.node.cluster, &header.node.name, &header.id, job_id, header.user_name()];
    for hour in &record.load {
        let mounted = &record.mounts[hour.mount as usize];
        let place = [
            header.kind.name(),
            &header.name,
            &mounted.mount.path,
            &mounted.mount.fstype,
            &mounted.filesystem,
        ];
        for beat in hour.beats().filter(|it| selection.has(it.time.start)) {
            let interval =
                [Time(beat.time.start), Number(Some(seconds(beat.time.end - beat.time.start)))];
            for it in &beat.demands {
                let names = [hour.folder(&beat).unwrap_or_default(), it.need.name()].map(Text);
                let counts = [it.calls, it.bytes, it.waits, it.stored].map(|it| Count(Some(it)));
                let times = [it.wait_us as f64 / 1e6, it.pending_us as f64 / 1e6, it.weight()];
                let times = times.map(|it| Number(Some(it)));
                emit(
                    &[&interval[..], &who.map(Text), &place.map(Text), &names, &counts, &times]
                        .concat(),
                )?;
            }
        }
    }
    Ok(())
}
