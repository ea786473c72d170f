//! What a profile is known to lack, in words.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    record::{Lack, Micros, Missing, Record},
    text::{
        format::{duration, some_of},
        time::{local_time, seconds},
    },
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Beginning,
    Middle,
    End,
    Lost(Lack),
}

/// Where one thing is lacking, and from when or for how long.
struct Extent {
    nodes: BTreeSet<String>,
    since_us: Micros,
    /// On the node where that is longest.
    length_us: Micros,
}

#[derive(Default)]
pub struct Lacks {
    parts: BTreeMap<Part, Extent>,
    has_marks: bool,
}

impl Lacks {
    pub fn add(&mut self, record: &Record) {
        let header = &record.header;
        let mut own = BTreeMap::new();
        let gaps = record.gaps.iter().map(|gap| match gap {
            _ if gap.start_us >= header.end_us => (Part::End, gap.start_us, 0),
            _ if gap.start_us < header.start_us => (Part::Beginning, gap.end_us, 0),
            _ => (Part::Middle, gap.start_us, gap.end_us - gap.start_us),
        });
        let losses = record.losses.iter().map(|loss| (Part::Lost(loss.what), loss.since_us, 0));
        for (part, since_us, length_us) in gaps.chain(losses) {
            own.entry(part).or_insert((since_us, 0)).1 += length_us;
        }
        for (part, (since_us, length_us)) in own {
            let new = || Extent { nodes: BTreeSet::new(), since_us, length_us };
            let extent = self.parts.entry(part).or_insert_with(new);
            extent.nodes.insert(header.node.name.clone());
            extent.since_us = extent.since_us.min(since_us);
            extent.length_us = extent.length_us.max(length_us);
        }
        self.has_marks |= !record.marks.is_empty();
    }

    /// Those that make the totals short come first. A profile of several `nodes` names where.
    pub fn sentences(self, missing: &[Missing], nodes: usize) -> Vec<String> {
        let lacks = some_of(missing.iter().map(|it| format!("{} ({})", it.node, it.cause)));
        let lacks = (!missing.is_empty()).then(|| format!("It lacks {lacks}."));
        let marks = if self.has_marks { " Marks set then were missed too." } else { "" };
        let sentence = |(part, extent): (Part, Extent)| {
            let (time, length) = (local_time(extent.since_us), duration(seconds(extent.length_us)));
            let what = match part {
                Part::Beginning => format!("Its beginning was not counted: the daemon counts from {time} on."),
                Part::Middle => format!("{length} were not counted, from {time} on, because the daemon was not counting.{marks}"),
                Part::End => format!("Its end was not counted: it still ran when the daemon stopped, at {time}."),
                Part::Lost(Lack::Calls) => format!("Calls may be missing from {time} on: the node could not count or name all."),
                Part::Lost(Lack::Processes) => format!("Processes may be missing from {time} on: the kernel had no room to follow them."),
                Part::Lost(Lack::Phases) => format!("Its phases are unsure from {time} on: a mark was refused or not heard, or phases were merged for room, so some calls are in (overflow). Totals are not affected."),
                Part::Lost(Lack::Workloads) => "Some steps and containers are summed under (overflow), for lack of room. Totals are not affected.".into(),
                Part::Lost(Lack::Mounts) => "Some mounts are summed under (overflow), for lack of room. Totals are not affected.".into(),
                Part::Lost(Lack::Timeline) => "Its timeline is coarser than it was recorded. Totals are not affected.".into(),
                Part::Lost(Lack::Later(word)) => format!("It lacks {} from {time} on; a newer iolens can say more.", word.as_str()),
            };
            if nodes > 1 { format!("On {}: {what}", some_of(&extent.nodes)) } else { what }
        };
        lacks.into_iter().chain(self.parts.into_iter().map(sentence)).collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::{
        analysis::{Analysis, Report, describe, page},
        record::{Gap, Lack, Missing, Record, testing::*},
    };

    #[test]
    fn text_and_page_say_at_the_top_what_is_missing_and_where() {
        let mut records = ["a", "b", "c"].map(|node| Record::of_job("1", node));
        records.iter_mut().for_each(|record| (0..9).for_each(|_| record.second(&[])));
        assert!(Report::of(&records[0]).complete);
        let gap = |from, to| Gap { start_us: START + from * SECOND, end_us: START + to * SECOND };
        records[0].gaps = vec![gap(-5, 0), gap(2, 3), gap(4, 6)];
        records[1].gaps = vec![gap(9, 11)];
        records[1].lose(Lack::Phases, START);
        let mut analysis = Analysis::new(&records[0].header, &[]);
        records.iter().for_each(|record| analysis.add(record));

        let report = analysis.finish(vec![Missing { node: "d".into(), cause: "<down>".into() }]);

        let starts = [
            "It lacks d (<down>).",
            "On a: Its beginning was not counted",
            "On a: 3.00 s were not counted",
            "On b: Its end was not counted",
            "On b: Its phases are unsure from",
        ];
        assert_eq!((report.complete, report.lacks.len()), (false, starts.len()));
        assert!(
            report.lacks.iter().zip(starts).all(|(it, start)| it.starts_with(start)),
            "{:?}",
            report.lacks
        );
        let document = describe(&report);
        assert!(document.to_string().contains("is incomplete.\n\njob 1\nINCOMPLETE\n* It lacks d"));
        let page = page::render(&document).unwrap();
        assert!(page.find("It lacks d (&lt;down&gt;)").unwrap() < page.find("<dl>").unwrap());
    }
}
