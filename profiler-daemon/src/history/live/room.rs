//! Keeps a live record small: what it lets go once that is saved, and what it gives up at a limit.

use std::collections::HashMap;

use profiler_records::{
    names::OVERFLOW,
    record::{
        Point, Record, Rows,
        load::{Hour, hour_of},
    },
    store::Unsaved,
};

use super::{Live, MOST_POINTS, Saved};

impl Live {
    /// Follows fewer files, folders, programs and ranks. Returns false if that frees nothing.
    pub fn shed_rows(&mut self) -> bool {
        let has_shed = self.tables.as_mut().is_some_and(|tables| tables.shed());
        if has_shed {
            self.change_rows();
            (self.record.rows, self.rows_weight) = Default::default();
        }
        has_shed
    }

    /// Takes back one step of that.
    pub fn widen_rows(&mut self) {
        self.tables.iter_mut().for_each(|tables| tables.grow());
    }

    /// Gives up points, phases or workloads, and returns whether it had any. It must have all its points.
    pub fn shed_others(&mut self) -> bool {
        let phases = self.record.phases.clone();
        // They are made anew from the tables.
        (self.record.rows, self.rows_weight, self.has_old_rows) = (Rows::default(), 0, true);
        let has_shed = self.record.shed();
        if let Some(tables) = self.tables.as_mut().filter(|_| phases != self.record.phases) {
            let places =
                HashMap::<_, _>::from_iter(self.record.phases.iter().map(String::as_str).zip(0..));
            let place = |name: &String| *places.get(&**name).unwrap_or_else(|| &places[OVERFLOW]);
            tables.renumber_phases(&Vec::from_iter(phases.iter().map(place)));
        }
        has_shed
    }

    /// About the memory that it takes, in bytes. It errs on the high side.
    pub fn weight(&self) -> usize {
        let Record { workloads, mounts, phases, marks, gaps, totals, points, .. } = &self.record;
        let rows = points.iter().map(|it| 100 * it.flows.len() + 500 * it.usage.len() + 200);
        4000 + 2500 * workloads.len()
            + 1200 * mounts.len()
            + 300 * phases.len()
            + 32 * (marks.len() + gaps.len())
            + 900 * totals.len()
            + rows.sum::<usize>()
            + 2 * self.record.load_bytes()
            + self.load.weight()
            + self.weight_of_rows()
    }

    /// The part of that for files, folders, programs and ranks.
    pub fn weight_of_rows(&self) -> usize {
        self.rows_weight + self.tables.as_ref().map_or(0, |tables| tables.weight())
    }

    pub fn has_all_points(&self) -> bool {
        self.let_go[0] == 0 && !self.has_let_go_load
    }

    /// The file has it all now, so only the point and the hours that can still grow are kept.
    pub fn was_saved(&mut self) {
        self.unsaved = None;
        let Record { header, points, load, .. } = &mut self.record;
        self.has_let_go_load |=
            load.extract_if(.., |it| it.start_us < hour_of(header.end_us)).count() > 0;
        let grows = |last: &Point| last.shares_window(header.end_us, header.resolution_us);
        let kept = usize::from(points.last().is_some_and(grows));
        for point in points.drain(..points.len() - kept) {
            self.let_go = [self.let_go[0] + 1, self.let_go[1] + point.rows()];
        }
        points.shrink_to(16);
    }

    /// The whole record, given what is in the file.
    pub fn whole(&mut self, saved: Saved) -> Record {
        let mut record = self.with_rows().clone();
        if self.let_go[0] > 0 {
            record.put_first(saved.points);
        }
        record.add_load(self.owners(saved.load));
        record
    }

    /// Takes back what was let go: that in the file, or nothing if it was lost.
    pub fn take_back(&mut self, saved: Saved) {
        if self.let_go[0] > 0 {
            self.record.put_first(saved.points);
        }
        self.record.add_load(self.owners(saved.load));
        self.has_saved_roots_folders = false;
        (self.let_go, self.has_let_go_load) = ([0; 2], false);
        self.change(Unsaved::All);
    }

    fn owners(&self, mut saved: Vec<Hour>) -> Vec<Hour> {
        saved.iter_mut().filter(|_| self.has_saved_roots_folders).for_each(Hour::forget_folders);
        saved
    }

    /// Whether all of it must be taken back and written again.
    pub fn needs_rewriting(&self, most_rows: usize) -> bool {
        self.has_saved_roots_folders || self.is_too_long(most_rows)
    }

    /// Whether it has more points or rows than it may, counting those in the file.
    pub fn is_too_long(&self, most_rows: usize) -> bool {
        !fit(&self.record.points, self.let_go, most_rows + 2 * self.record.totals.len())
    }

    /// Merges its points until they fit. It must have them all.
    pub fn shorten(&mut self, most_rows: usize) {
        let most_rows = most_rows + 2 * self.record.totals.len();
        self.record.shorten(|points| fit(points, [0; 2], most_rows));
        self.change(Unsaved::All);
    }
}

fn fit(points: &[Point], [more_points, more_rows]: [usize; 2], most_rows: usize) -> bool {
    let (count, rows) = (points.len() + more_points, points.iter().map(Point::rows).sum::<usize>());
    count <= MOST_POINTS && (rows + more_rows <= most_rows || count <= 16)
}
