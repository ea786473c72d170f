//! The folders above a path. A depth is a number of names: 1 for `/`, and 0 for the rest, which is above all.

/// What lies deeper counts as one name. It bounds the work that a path can cause.
const DEEPEST: usize = 64;

pub fn names(path: &str) -> impl Iterator<Item = &str> {
    path.trim_end_matches('/').splitn(DEEPEST, '/')
}

pub fn depth(path: &str) -> usize {
    if path.is_empty() { 0 } else { names(path).count() }
}

/// From the top down, and the path itself last.
pub fn lineage(path: &str) -> impl Iterator<Item = &str> {
    names(path).scan(0, |start, name| {
        let end = *start + name.len();
        *start = end + 1;
        Some(if end == 0 { "/" } else { &path[..end] })
    })
}

/// From the nearest up.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    Vec::from_iter(lineage(path)).into_iter().rev().skip(1)
}
