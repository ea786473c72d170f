//! Calls that failed because storage is full or broken, or a limit was reached.

use crate::{
    analysis::findings::{
        claim::Claim,
        clues::{Clues, Failure},
        finding::{Finding, Kind},
        place::Place,
        scene::{Bar, Scene},
    },
    counts::Activity::{Sync, Write},
    text::format::count,
};

pub fn find(scene: &mut Scene, clues: &Clues) {
    for (way, failure) in &clues.errors.0 {
        let is_hit = |place: &Place| match way.errno.filter(|it| it.is_grave()) {
            Some(errno) => place.work.grave_error == Some(errno),
            None => {
                place.is_file()
                    && place.calls(Write) > place.work.written.sizes.iter().sum::<u64>() as f64
            }
        };
        let is_there = |place: &Place| place.mount.as_ref() == Some(&way.mount) && is_hit(place);
        let has_file = scene.places.iter().any(|it| it.is_file() && is_there(it));
        let mut case = scene.one_case(|place| {
            // What went into a file that was cut short is lost, and must be done again.
            let lost = f64::from(way.loses_data && place.is_file());
            (is_there(place) && place.is_file() == has_file)
                .then(|| Claim::partial().time(place, &[Write, Sync], lost))
        });
        if has_file {
            (case.path, case.folder) = (Some(case.top.path.clone()), None);
        } else {
            case.files = 0;
        }
        let Failure { calls, op, spot } = failure;
        scene.put(&mut case, &way.mount, spot);

        let errno =
            way.errno.map_or_else(|| "an error that was not recorded".into(), |it| it.to_string());
        let (meaning, advice) = explain(&errno);
        let evidence = format!(
            "{} got {errno}{meaning} in {} of {} on {}{}.",
            case.subject(),
            if *calls == 1 { "a call".into() } else { format!("{} calls", count(*calls as f64)) },
            op.name(),
            case.object(),
            case.others(),
        );
        let kind = if way.loses_data { Kind::FailedWrites } else { Kind::FailedCalls };
        let title = way
            .errno
            .map_or_else(|| kind.title().into(), |errno| format!("{} ({errno})", kind.title()));
        scene.tell(case, Bar::None, Finding::new(kind, evidence, advice).titled(title));
    }
}

fn explain(errno: &str) -> (&'static str, &'static str) {
    match errno {
        "ENOSPC" => (
            " (no space left)",
            "The output is incomplete. Free space or inodes there (df -h, df -i) or write elsewhere, and run it again.",
        ),
        "EDQUOT" => (
            " (quota exceeded)",
            "The output is incomplete. Remove files, ask for a larger quota of space or files, or write elsewhere, and run it again.",
        ),
        "EFBIG" => (
            " (file too large)",
            "The output is incomplete. Raise the limit on a file's size (ulimit -f), or split the file.",
        ),
        "EMFILE" | "ENFILE" => (
            " (too many open files)",
            "Close files when they are done with, or raise the limit (ulimit -n).",
        ),
        "ENOMEM" => (" (out of memory)", "Ask for more memory, or use smaller buffers."),
        "ENOLCK" => (
            " (no locks available)",
            "Use a filesystem that has locks. For HDF5 with one writer, set HDF5_USE_FILE_LOCKING=FALSE.",
        ),
        "ESTALE" => (
            " (stale file handle)",
            "Do not remove or replace a file that another node has open. If nothing did, tell the operators.",
        ),
        _ => (
            "",
            "Check the results, and give the filesystem's operators the error, the path and the time.",
        ),
    }
}
