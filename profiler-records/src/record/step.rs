//! A job's record, cut down to one of its steps.

use std::collections::{BTreeSet, HashMap};

use super::{
    points::Key,
    rows::{Row, Rows},
    time::Micros,
    usage::{MEMORY_BYTES, PEAK_MEMORY_BYTES, Usage},
    whole::{Mark, Record},
};

impl Record {
    /// None if the step did not run here. Files, folders and programs are kept for the whole job,
    /// so only those stay that no other step can have used.
    pub fn of_step(mut self, step: &str) -> Option<Self> {
        let is_own = Vec::from_iter(self.workloads.iter().map(|it| it.step == step));
        let owns = |key: &Key| is_own[key.workload as usize];
        if self.header.submission.step == step {
            return Some(self);
        }
        let others = self.times_of_others(owns);
        self.totals.retain(|key, _| owns(key));
        for point in &mut self.points {
            point.flows.retain(|flow| owns(&flow.key));
            point.usage.retain(|usage| is_own[usage.workload as usize]);
            // The job's peaks are of all its steps.
            let held = point.usage.iter().filter_map(|it| it.get(MEMORY_BYTES)).max();
            if let Some(&Usage { workload, phase, .. }) = point.usage.first() {
                point.add_usage(Usage::new(workload, phase).with(PEAK_MEMORY_BYTES, held));
            }
        }
        self.points.retain(|point| !point.is_empty());
        let (start_us, end_us) = (self.points.first()?.start_us, self.points.last()?.end_us);

        let Rows { files, folders, programs, ranks } = &mut self.rows;
        let times = |mount: Option<u32>| mount.map(|it| others.get(&it).map_or(&[][..], |it| it));
        files.retain(|it| {
            let [first_us, last_us] = [it.first_us.unwrap_or(0), it.last_us.unwrap_or(Micros::MAX)];
            let is_apart = |&[from, to]: &[Micros; 2]| to < first_us || from > last_us;
            !it.is_rest() && times(it.mount).is_some_and(|all| all.iter().all(is_apart))
        });
        folders.retain(|it| !it.is_rest() && times(it.mount).is_some_and(<[_]>::is_empty));
        programs.retain(|_| others.is_empty());
        ranks.retain(|it| !it.is_rest() && it.step == step);

        // Load is not kept by step.
        self.load.clear();
        self.setbacks.retain_mut(|it| {
            (it.start_us, it.end_us) = (it.start_us.max(start_us), it.end_us.min(end_us));
            let is_apart = |&[from, to]: &[Micros; 2]| to <= it.start_us || from >= it.end_us;
            it.start_us < it.end_us
                && others.get(&it.mount).is_none_or(|all| all.iter().all(is_apart))
        });

        let earlier = self.marks.iter().rfind(|mark| mark.time_us <= start_us).copied();
        self.marks.retain(|mark| start_us < mark.time_us && mark.time_us < end_us);
        self.marks.splice(..0, earlier.map(|it| Mark { time_us: start_us, ..it }));
        let header = &mut self.header;
        header.running &= header.end_us - end_us <= header.resolution_us.max(60_000_000);
        (header.start_us, header.end_us, header.submission.step) = (start_us, end_us, step.into());
        Some(self)
    }

    /// By mount, when the calls were made that are not `own`.
    fn times_of_others(&self, own: impl Fn(&Key) -> bool) -> HashMap<u32, Vec<[Micros; 2]>> {
        let mut all = HashMap::<_, Vec<_>>::new();
        for point in &self.points {
            let keys = point.flows.iter().map(|flow| flow.key).filter(|key| !own(key));
            for mount in BTreeSet::from_iter(keys.map(|key| key.mount)) {
                all.entry(mount).or_default().push([point.start_us, point.end_us]);
            }
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        counts::Op,
        record::testing::{SECOND, START},
    };

    #[test]
    fn a_step_has_its_own_calls_and_time_and_only_the_files_that_no_other_can_have_used() {
        let mut record = Record::of_job("1", "a");
        for (step, path, bytes) in [("0", "/in", 5), ("1", "/both", 60), ("2", "/both", 700)] {
            record.in_step(step, |it| {
                it.use_file(path, ("sh", None), &[(Op::Write, 1, bytes, 1)]);
            });
            record.second(&[]);
        }
        let facts = |step| {
            let own = record.clone().of_step(step)?;
            own.check().unwrap();
            let paths = Vec::from_iter(own.rows.files.iter().map(|it| it.path.clone())).join(" ");
            Some((own.summary().totals.write_bytes, (own.header.start_us - START) / SECOND, paths))
        };
        let expected = [Some((5, 0, "/in".into())), Some((60, 2, String::new())), None];
        assert_eq!(["0", "1", "3"].map(facts), expected);
    }
}
