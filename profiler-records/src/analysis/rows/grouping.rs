//! Which folders explain the cost. From the leaves up, a folder keeps a row if it has a real share
//! and is not one among many. Any other is summed with what is above it.

use super::paths;
use crate::counts::Work;

/// So few are not searched for siblings that are alike.
const HANDFUL: usize = 12;
const MANY: usize = 10;
/// Among many siblings, one stands out by this factor over the tenth, with at least a share of the
/// time, the calls or the bytes. Time needs more, since any folder can meet with a slow moment.
const OUTSTANDING: (f64, [f64; 3]) = (4.0, [0.25, 0.02, 0.02]);
/// Under this share, a folder that was only passed on the way to another gets no row.
const PASSAGE: f64 = 0.1;
const LEAST_THRESHOLD: f64 = 0.0005;

/// Folders that make one row.
#[derive(Default)]
pub struct Group {
    /// That of the row's path, which lies above or at each of theirs. 0 for the rest.
    pub depth: usize,
    /// Their places in the list that was given.
    pub members: Vec<usize>,
    shares: Shares,
    has_content: bool,
}

/// Of the time, the calls and the bytes.
type Shares = [f64; 3];

struct Item<'a> {
    names: Vec<&'a str>,
    place: usize,
    shares: Shares,
    has_content: bool,
}

/// Takes each folder's path, its calls and whether it has files. Gives at most `most` rows, and the rest.
pub fn group(folders: &[(&str, &Work, bool)], most: usize) -> Vec<Group> {
    let measures = |work: &Work| [work.ns(), work.calls(), work.bytes()].map(|it| it as f64);
    let all = folders.iter().map(|it| measures(it.1)).fold([0.0; 3], sum);
    let mut items = Vec::from_iter(folders.iter().enumerate().map(|(place, it)| {
        let own = measures(it.1);
        Item {
            names: paths::names(it.0).collect(),
            place,
            shares: std::array::from_fn(|at| own[at] / all[at].max(1.0)),
            has_content: it.2 || it.1.failed_lookups > 0,
        }
    }));
    items.sort_by(|a, b| a.names.cmp(&b.names));
    let mut threshold = 0.0;
    loop {
        let mut walk = Walk { threshold, is_handful: items.len() <= HANDFUL, rows: Vec::new() };
        let rest = walk.visit(&items, 0);
        if walk.rows.len() <= most {
            walk.rows.extend(rest.map(|rest| Group { depth: 0, ..rest }));
            return walk.rows;
        }
        threshold = LEAST_THRESHOLD.max(threshold * 1.4);
    }
}

fn sum(a: Shares, b: Shares) -> Shares {
    std::array::from_fn(|at| a[at] + b[at])
}

struct Walk {
    /// The share that earns a row.
    threshold: f64,
    is_handful: bool,
    rows: Vec<Group>,
}

impl Walk {
    /// `items` are all at or below one folder. Returns those of them that got no row.
    fn visit(&mut self, items: &[Item], depth: usize) -> Option<Group> {
        let (own, below) = items.split_at(items.partition_point(|it| it.names.len() == depth));
        let children = Vec::from_iter(below.chunk_by(|a, b| a.names[depth] == b.names[depth]));
        // What lies directly in `/` is never alike.
        let are_many = children.len() >= MANY && depth > 1 && !self.is_handful;
        let alike = if are_many { alike(&children) } else { vec![false; children.len()] };
        let rows_before = self.rows.len();
        let mut parts = Vec::from_iter((!own.is_empty()).then(|| Group::of(own, depth)));
        for (child, is_alike) in children.into_iter().zip(alike) {
            let loose =
                if is_alike { Some(Group::of(child, depth)) } else { self.visit(child, depth + 1) };
            parts.extend(loose);
        }
        let group = parts.into_iter().reduce(|mut all, part| {
            all.members.extend(part.members);
            let has_content = all.has_content || part.has_content;
            Group { depth, shares: sum(all.shares, part.shares), has_content, ..all }
        })?;
        let share = group.shares.into_iter().fold(0.0, f64::max);
        let is_passage = !group.has_content && self.rows.len() > rows_before && share < PASSAGE;
        if depth == 0 || share < self.threshold || is_passage {
            return Some(group);
        }
        self.rows.push(group);
        None
    }
}

impl Group {
    fn of(items: &[Item], depth: usize) -> Self {
        Self {
            depth,
            members: items.iter().map(|it| it.place).collect(),
            shares: shares(items),
            has_content: items.iter().any(|it| it.has_content),
        }
    }
}

fn shares(items: &[Item]) -> Shares {
    items.iter().map(|it| it.shares).fold([0.0; 3], sum)
}

/// For each of many siblings, whether it is only one among them.
fn alike(siblings: &[&[Item]]) -> Vec<bool> {
    let all = Vec::from_iter(siblings.iter().map(|it| shares(it)));
    let (factor, least) = OUTSTANDING;
    let bars: Shares = std::array::from_fn(|at| {
        let mut shares = Vec::from_iter(all.iter().map(|it| it[at]));
        let tenth = *shares.select_nth_unstable_by(MANY - 1, |a, b| b.total_cmp(a)).1;
        least[at].max(factor * tenth)
    });
    all.iter().map(|own| own.iter().zip(bars).all(|(&share, bar)| share < bar)).collect()
}
