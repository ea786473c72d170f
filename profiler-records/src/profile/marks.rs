//! The marks that one node made, as those of its whole job.

use std::{
    collections::{BTreeMap, HashMap},
    mem::take,
};

use crate::record::{Flow, Key, Mark, Micros, Record};

/// Those of the one node of a job that has any.
#[derive(Default)]
pub struct JobMarks {
    /// In the order of time.
    marks: Vec<(Micros, String)>,
    /// The phase of each step that the node saw, if it was only one. That needs no clock.
    steps: HashMap<String, Option<String>>,
}

impl JobMarks {
    pub fn add(&mut self, record: &Record) {
        let name = |phase: u32| record.phases[phase as usize].clone();
        self.marks.extend(record.marks.iter().map(|mark| (mark.time_us, name(mark.phase))));
        self.marks.sort_by_key(|mark| mark.0);
        for key in record.totals.keys() {
            let step = &record.workloads[key.workload as usize].step;
            if step.parse::<u32>().is_ok() {
                let only = self.steps.entry(step.clone()).or_insert(Some(name(key.phase)));
                only.take_if(|it| *it != name(key.phase));
            }
        }
    }

    /// Gives them to a record that has none. Its sums stay exact.
    pub fn apply(&self, record: &mut Record) {
        let (start_us, end_us) = (record.header.start_us, record.header.end_us);
        let first = self.marks.partition_point(|it| it.0 <= start_us).saturating_sub(1);
        for (time_us, name) in self.marks[first..].iter().take_while(|it| it.0 < end_us) {
            let phase = record.phase_named(name);
            record.marks.push(Mark { time_us: start_us.max(*time_us), phase });
        }
        let names = Vec::from_iter(record.workloads.iter().map(|it| self.steps.get(&it.step)));
        let known =
            Vec::from_iter(names.into_iter().map(|it| Some(record.phase_named(it?.as_ref()?))));

        let Record { marks, points, totals, rows, .. } = record;
        let at = |time_us| {
            marks[..marks.partition_point(|it| it.time_us <= time_us)]
                .last()
                .map_or(0, |it| it.phase)
        };
        let mut lives = HashMap::<_, [Micros; 2]>::new();
        for point in &*points {
            for flow in &point.flows {
                lives.entry(flow.key.workload).or_insert([point.start_us; 2])[1] = point.start_us;
            }
        }
        let mut parts = BTreeMap::<Key, BTreeMap<u32, [u64; 4]>>::new();
        for point in points {
            let (from_us, to_us) = (point.start_us, point.end_us);
            // A mark within a step's first point came before the step, and one within its last after it.
            let phase = |workload: u32| {
                known[workload as usize].unwrap_or_else(|| {
                    at(match lives.get(&workload).map(|it| it.map(|it| it == from_us)) {
                        Some([true, false]) => to_us - 1,
                        Some([false, true]) => from_us,
                        _ => from_us.midpoint(to_us),
                    })
                })
            };
            for flow in take(&mut point.flows) {
                let key = Key { phase: phase(flow.key.workload), ..flow.key };
                let sums = parts.entry(flow.key).or_default().entry(key.phase).or_default();
                let more = [flow.calls, flow.errors, flow.bytes, flow.ns];
                sums.iter_mut().zip(more).for_each(|(sum, more)| *sum = sum.saturating_add(more));
                point.add_flow(Flow { key, ..flow });
            }
            for mut usage in take(&mut point.usage) {
                usage.phase = phase(usage.workload);
                point.add_usage(usage);
            }
        }
        for (key, mut left) in take(totals) {
            let mut parts = parts.remove(&key).unwrap_or_default();
            let last = parts.pop_last().map_or(key.phase, |it| it.0);
            for (phase, sums) in parts {
                *totals.entry(Key { phase, ..key }).or_default() += &left.split_off(sums);
            }
            *totals.entry(Key { phase: last, ..key }).or_default() += &left;
        }
        for file in &mut rows.files {
            let ends =
                file.first_us.zip(file.last_us).map(|(first, last)| (at(first), at(last - 1)));
            let only = ends.filter(|(first, last)| first == last).map(|it| (it.0, file.work.ns()));
            file.phases = Vec::from_iter(only);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        counts::Op,
        record::testing::{SECOND, calls},
    };

    fn written(record: &Record) -> Vec<(&str, u64, u64)> {
        let total = |(key, it): (&Key, &crate::counts::OpCounters)| {
            (&*record.phases[key.phase as usize], it.ops(), it.bytes())
        };
        record.totals.iter().map(total).collect()
    }

    #[test]
    fn a_node_without_marks_gets_each_call_in_the_phase_of_its_time() {
        let [mut lead, mut other] = ["a", "b"].map(|node| Record::of_job("1", node));
        for (name, count, bytes) in [("load", 3, 10), ("solve", 5, 4000), ("load", 1, 7)] {
            lead.mark(name);
            lead.second(&[]);
            other.second(&[(Op::Write, calls(Op::Write, count, bytes, 1000))]);
        }
        let (mut marks, before) = (JobMarks::default(), other.summary().totals);
        marks.add(&lead);

        marks.apply(&mut other);

        other.check().unwrap();
        assert_eq!(written(&other), [("load", 4, 37), ("solve", 5, 20_000)]);
        assert_eq!(other.summary().totals, before);
    }

    #[test]
    fn a_step_that_the_marking_node_saw_in_one_phase_is_in_that_whatever_the_clocks_say() {
        let [mut lead, mut other] = ["a", "b"].map(|node| Record::of_job("1", node));
        [other.header.start_us, other.header.end_us] = [lead.header.end_us + SECOND; 2];
        for (step, name, bytes) in [("0", "load", 10), ("1", "solve", 200)] {
            let write = |it: &mut Record| it.second(&[(Op::Write, calls(Op::Write, 1, bytes, 1))]);
            lead.mark(name);
            lead.in_step(step, write);
            other.in_step(step, write);
        }
        let mut marks = JobMarks::default();
        marks.add(&lead);

        marks.apply(&mut other);

        assert_eq!(written(&other), [("load", 1, 10), ("solve", 1, 200)]);
    }
}
