//! What `iolens export` refuses.

use profiler_records::{record::Record, store::NewFile};

use crate::support::{assert_fails, iolens};

#[test]
fn a_format_of_one_whole_job_refuses_two_jobs_and_a_part_of_one() {
    let folder = tempfile::tempdir().unwrap();
    let file = NewFile::create(&folder.path().join("two"), 0o600).unwrap();
    ["1", "2"].into_iter().for_each(|job| file.store.add(&Record::of_job(job, "a")).unwrap());
    file.finish().unwrap();

    for name in ["out.darshan", "out.hatchet"] {
        let export = |flags: &[&str]| {
            iolens(&["export", "two", "-o", name])
                .args(flags)
                .current_dir(&folder)
                .output()
                .unwrap()
        };
        assert_fails(&export(&[]), &["job 1", "job 2", "name one"]);
        assert_fails(&export(&["-j", "1", "--op", "read"]), &["leave out --mount and --op"]);
        assert_eq!(export(&["-j", "3"]).status.code(), Some(1));
        assert!(!folder.path().join(name).exists());
        assert!(export(&["-j", "1"]).status.success());
    }
}
