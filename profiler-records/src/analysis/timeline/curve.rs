//! A value that changes at moments of its own.

use serde::Serialize;

use super::Line;
use crate::record::Micros;

/// Beside those next to marks. One record has at most half as many.
const MOST_CHANGES: usize = 4096;

/// Each value holds from its moment to the next. It is none where nothing is known, as after the last.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Curve(Vec<(Micros, Option<f64>)>);

/// How the values of several nodes become one.
#[derive(Clone, Copy)]
pub enum Join {
    Sum,
    Worst,
}

impl Join {
    pub fn of(self, a: Option<f64>, b: Option<f64>) -> Option<f64> {
        a.into_iter().chain(b).reduce(|a, b| match self {
            Self::Sum => a + b,
            Self::Worst => a.max(b),
        })
    }
}

impl Curve {
    pub fn changes(&self) -> &[(Micros, Option<f64>)] {
        &self.0
    }

    pub fn peak(&self) -> Option<f64> {
        self.0.iter().filter_map(|it| it.1).reduce(f64::max)
    }

    /// It must begin no earlier than the last ended.
    pub fn push(&mut self, from_us: Micros, to_us: Micros, value: Option<f64>) {
        self.change(from_us, value);
        self.change(to_us, None);
    }

    fn change(&mut self, time_us: Micros, value: Option<f64>) {
        self.0.pop_if(|last| last.0 == time_us);
        if self.0.last().and_then(|last| last.1) != value {
            self.0.push((time_us, value));
        }
    }

    /// Each of `count` even steps has the mean of what is known in it.
    pub fn means(&self, start_us: Micros, step_us: Micros, count: usize) -> Line {
        let mut steps = vec![(0.0, 0); count];
        for pair in self.0.windows(2) {
            let [from_us, to_us] = [pair[0].0, pair[1].0]
                .map(|time| (time - start_us).clamp(0, step_us * count as Micros));
            let Some(value) = pair[0].1 else { continue };
            for step in from_us / step_us..(to_us + step_us - 1) / step_us {
                let overlap = to_us.min((step + 1) * step_us) - from_us.max(step * step_us);
                let (area, time) = &mut steps[step as usize];
                (*area, *time) = (*area + value * overlap as f64, *time + overlap);
            }
        }
        steps.into_iter().map(|(area, time)| (time > 0).then(|| area / time as f64)).collect()
    }

    /// Takes in another node's. If that makes it too long, it gives up changes, but joins nothing across these `marks`.
    pub fn join(&mut self, other: &Self, join: Join, marks: &[Micros]) {
        let own = std::mem::take(&mut self.0);
        let (mut left, mut values) = ([&own[..], &other.0[..]], [None; 2]);
        while let Some(time_us) = left.iter().filter_map(|it| Some(it.first()?.0)).min() {
            for (left, value) in left.iter_mut().zip(&mut values) {
                if let Some((first, later)) = left.split_first().filter(|it| it.0.0 == time_us) {
                    (*value, *left) = (first.1, later);
                }
            }
            self.change(time_us, join.of(values[0], values[1]));
        }
        while self.0.len() > MOST_CHANGES + 2 * marks.len() {
            self.thin(join, marks);
        }
    }

    /// Gives up the changes whose loss moves least, such as those between nodes that sample a moment apart.
    /// The area under a sum stays as it was.
    fn thin(&mut self, join: Join, marks: &[Micros]) {
        let old = std::mem::take(&mut self.0);
        let sides = |at: usize| {
            [at - 1, at].map(|at| (old[at].1.unwrap_or(0.0), (old[at + 1].0 - old[at].0) as f64))
        };
        let next_mark = |at: usize| marks.get(marks.partition_point(|&it| it <= old[at].0));
        let inner = (1..old.len() - 1)
            .filter(|&at| next_mark(at - 1).is_none_or(|&it| it >= old[at + 1].0));
        let mut costs = Vec::from_iter(inner.map(|at| {
            let [(before, first_us), (after, second_us)] = sides(at);
            ((before - after).abs() * first_us * second_us / (first_us + second_us), at)
        }));
        let cheap = costs.len() / 4;
        costs.select_nth_unstable_by(cheap, |a, b| a.0.total_cmp(&b.0));
        let mut goes = vec![false; old.len() + 1];
        costs[..=cheap].iter().for_each(|&(_, at)| goes[at] = true);
        let mut at = 0;
        while let Some(&(time_us, mut value)) = old.get(at) {
            at += 1;
            if goes[at] {
                let [(before, first_us), (after, second_us)] = sides(at);
                value = Some(match join {
                    Join::Sum => (before * first_us + after * second_us) / (first_us + second_us),
                    Join::Worst => before.max(after),
                });
                at += 1;
            }
            self.change(time_us, value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_that_sample_apart_stay_short_and_keep_their_area_their_peak_and_their_marks() {
        const MARK: Micros = 500_000_000;
        let (mut all, mut area) = (Curve::default(), 0.0);
        for node in 0..20 {
            let mut own = Curve::default();
            own.push(0, MARK, Some(0.0));
            for second in 0..1000 {
                let [from_us, to_us] = [second, second + 1].map(|it| MARK + it * 1_000_000 + node);
                let value =
                    if second == 700 { 900.0 } else { ((second + node * second) % 7) as f64 };
                own.push(from_us, to_us, Some(value));
                area += value;
            }
            all.join(&own, Join::Sum, &[MARK]);
            assert!(all.0.len() <= MOST_CHANGES + 2);
        }
        let means = all.means(0, MARK, 4);
        let steps = all.0.windows(2).map(|it| it[0].1.unwrap_or(0.0) * (it[1].0 - it[0].0) as f64);
        assert!((steps.sum::<f64>() / 1e6 / area - 1.0).abs() < 1e-9);
        assert!((all.peak().unwrap() / 18_000.0 - 1.0).abs() < 1e-3);
        assert_eq!(means[0], Some(0.0));
    }
}
