//! The folders above a row's path.

use std::iter;

/// The folder that holds it. Above the topmost is the rest, whose path is empty.
pub fn parent(path: &str) -> &str {
    match path.rfind('/') {
        Some(0) if path.len() > 1 => "/",
        Some(at) => &path[..at],
        None => "",
    }
}

/// The path itself, each folder above it, and last the rest.
pub fn upwards(path: &str) -> impl Iterator<Item = &str> {
    iter::successors(Some(path), |path| (!path.is_empty()).then(|| parent(path)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_path_leads_up_to_the_rest() {
        assert_eq!(Vec::from_iter(upwards("/a/b")), ["/a/b", "/a", "/", ""]);
        assert_eq!(Vec::from_iter(upwards(".../a")), [".../a", "...", ""]);
    }
}
