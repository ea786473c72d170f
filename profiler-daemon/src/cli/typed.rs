//! Lists and paths as people type them.

use std::path::{self, Component, Path, PathBuf};

use anyhow::{Result, bail};
use profiler_records::{
    names::Workload,
    text::{format::some_of, terminal::inert},
};

/// Slurm's own limit on an array.
const MOST_IN_RANGE: u32 = 4_000_001;

/// The items of one flag's value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct List(Vec<String>);

impl List {
    /// Separated by commas, with any spaces around them.
    pub fn parse(text: &str) -> Result<Self, String> {
        let items = Vec::from_iter(
            text.split(',').map(str::trim).filter(|it| !it.is_empty()).map(String::from),
        );
        if items.is_empty() {
            Err("expected one or more, separated by commas".into())
        } else {
            Ok(Self(items))
        }
    }

    /// Jobs may also be separated by spaces, and `4711_[1-3,7]` is four of them.
    pub fn of_jobs(text: &str) -> Result<Self, String> {
        let mut is_inside = false;
        let is_numeric = text.chars().all(|it| !it.is_alphabetic() && it != '/');
        let items = text.split(|it: char| {
            is_inside = it == '[' || is_inside && it != ']';
            !is_inside && (it == ',' || it == ';' || it.is_whitespace() && is_numeric)
        });
        let mut all = Vec::new();
        for item in items.map(str::trim).filter(|it| !it.is_empty()) {
            match item.strip_suffix(']').and_then(|it| it.split_once("_[")) {
                Some((array, tasks)) => {
                    all.extend(ranges(tasks)?.map(|task| format!("{array}_{task}")))
                }
                None => all.push(item.strip_suffix("[]").unwrap_or(item).into()),
            }
        }
        if all.is_empty() { Err("expected ids such as 4711,4712_3".into()) } else { Ok(Self(all)) }
    }

    pub fn all(lists: Vec<Self>) -> Vec<String> {
        lists.into_iter().flat_map(|it| it.0).collect()
    }
}

fn ranges(text: &str) -> Result<impl Iterator<Item = u32>, String> {
    // squeue shows a limit on the tasks that run at once after a `%`.
    let parts = text.split('%').next().unwrap_or(text).split(',').map(|part| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let [first, last] =
            [first, last].map(|it| it.trim().parse::<u32>().ok().filter(|&it| it <= MOST_IN_RANGE));
        Some(first?..=last?).filter(|it| !it.is_empty())
    });
    let parts = parts.collect::<Option<Vec<_>>>().ok_or("expected tasks such as 4711_[1-3,7]")?;
    match parts.iter().map(|it| it.clone().count()).sum() {
        ..=1000_usize => Ok(parts.into_iter().flatten()),
        _ => Err("expected at most 1000 tasks; for more, give the array's own id".into()),
    }
}

/// A mount's path without a final slash, doubled slashes or dots.
pub fn tidy(path: &str) -> String {
    let parts = Path::new(path.trim()).components().filter(|it| *it != Component::CurDir);
    match PathBuf::from_iter(parts).to_string_lossy() {
        tidied if tidied.is_empty() || tidied.ends_with(':') => path.trim().into(),
        tidied => tidied.into(),
    }
}

/// Whether this mount is meant. No link is followed, since the live views are for mounts that hang.
pub fn is_mount(typed: &str, mount: &str) -> bool {
    let (tidied, mount) = (tidy(typed), Path::new(mount));
    Path::new(&tidied) == mount || path::absolute(&tidied).is_ok_and(|it| it == mount)
}

/// Whether this is the workload's job, or its step, as in `301.0`.
pub fn is_job(typed: &str, Workload { job_id, step, .. }: &Workload) -> bool {
    match typed.trim().strip_prefix(job_id.as_str()).filter(|_| !job_id.is_empty()) {
        Some("") => true,
        Some(rest) => !step.is_empty() && rest.strip_prefix('.') == Some(step),
        None => false,
    }
}

/// The one of `known` that is meant, also by a relative path or through a link.
pub fn mount<'a>(typed: &str, known: impl Iterator<Item = &'a str> + Clone) -> Result<String> {
    let tidied = tidy(typed);
    let exact = |path: &str| known.clone().find(|it| *it == path);
    let real =
        || Path::new(&tidied).canonicalize().ok().map(|it| it.to_string_lossy().into_owned());
    if let Some(found) = exact(typed).or_else(|| exact(&tidied)).or_else(|| exact(&real()?)) {
        return Ok(found.into());
    }
    bail!(
        "nothing was counted on a mount {}; the mounts are {}",
        inert(typed),
        inert(some_of(known))
    )
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn jobs_are_read_as_they_are_typed_or_pasted() {
        for (text, ids) in [
            ("1, 4800", "1|4800"),
            (" 1 2\n3,,", "1|2|3"),
            ("7_[1-3,9%2],8+1", "7_1|7_2|7_3|7_9|8+1"),
            ("12[], 12[3]", "12|12[3]"),
            ("my box, 4.batch", "my box|4.batch"),
        ] {
            assert_eq!(List::of_jobs(text).unwrap().0.join("|"), ids);
        }
        for text in ["", " , ", "7_[3-1]", "7_[a]", "7_[1-9999]"] {
            assert!(List::of_jobs(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_mount_is_found_by_any_spelling_or_else_the_others_are_named() {
        let folder = tempfile::tempdir().unwrap();
        let link = folder.path().join("link");
        std::os::unix::fs::symlink("/proc", &link).unwrap();
        let known = ["/", "/proc", "container:/"].into_iter();
        for (typed, found) in [
            ("/proc/", "/proc"),
            ("//proc/.", "/proc"),
            (link.to_str().unwrap(), "/proc"),
            ("container:/", "container:/"),
        ] {
            assert_eq!(mount(typed, known.clone()).unwrap(), found);
        }
        assert!(
            mount("/proc/1", known).unwrap_err().to_string().ends_with("/, /proc, container:/")
        );
    }

    #[test]
    fn a_job_is_meant_by_its_id_and_a_step_by_both() {
        let step = Workload { job_id: "301".into(), step: "0".into(), ..Workload::default() };
        let meant = ["301", " 301.0", "301.1", "301.", "30", "3010"].map(|it| is_job(it, &step));
        assert_eq!(meant, [true, true, false, false, false, false]);
        assert!(!is_job("", &Workload::default()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_list_gives_a_message_or_ids_without_spaces_around_them(text in "[0-9_\\[\\], %+.a-]{0,16}") {
            let all = List::of_jobs(&text).map_or(Vec::new(), |it| it.0);
            prop_assert!(all.iter().all(|it| it.trim_start() == it));
        }
    }
}
