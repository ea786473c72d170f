//! Exact system calls, and the rows that they must give.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, thread};

use serde_json::json;

use super::{Node, folder, merged, number, numbers, scaled};
use crate::harness::{Run, call, only_hooks, scratch};

pub fn a_file_that_is_synced_after_each_write_comes_first(node: &Node, mount: &Path) {
    let (writes, notes) = (scaled(500), scratch());
    let report = node.job(|step| {
        step.does(|| {
            fs::write(mount.join("larger"), vec![1; 1 << 16]).unwrap();
            let (mut journal, start) =
                (File::create(mount.join("journal")).unwrap(), Instant::now());
            for _ in 0..writes {
                journal.write_all(&[1; 100]).unwrap();
                journal.sync_data().unwrap();
            }
            fs::write(notes.path().join("ns"), start.elapsed().as_nanos().to_string()).unwrap();
        })
    });

    let first = &report.rows("files")[0];
    assert_eq!(first["path"], json!(mount.join("journal")));
    let fields = ["writes", "calls_by_activity/sync", "opens", "calls_by_activity/close"];
    assert_eq!(numbers(first, fields), [writes, writes, 1, 1]);
    let measured: u64 = fs::read_to_string(notes.path().join("ns")).unwrap().parse().unwrap();
    let counted = number(first, "ns_by_activity/sync") + number(first, "ns_by_activity/write");
    assert!((measured / 2..=measured).contains(&counted), "{counted} of {measured} ns");
}

pub fn a_large_file_is_listed_after_thousands_of_small_ones(node: &Node, mount: &Path) {
    let (files, mib) = (scaled(10_000), scaled(200));
    let report = node.job(|step| {
        step.does(|| (0..files).for_each(|n| fs::write(mount.join(n.to_string()), "1").unwrap()));
        step.run(mount, &format!("dd if=/dev/zero of=large bs=1M count={mib} status=none"));
    });

    let large = report.file(&mount.join("large"));
    assert_eq!(
        numbers(large, ["writes", "write_bytes", "size_bytes"]),
        [mib, mib << 20, mib << 20]
    );
    assert_eq!([&large["program"], &large["may_be_short"]], [&json!("dd"), &json!(false)]);
    // On a busy machine a call on another may have had to wait for a CPU.
    assert!(report.rows("files")[..10].contains(large));
    let sums = numbers(folder(&report, mount), ["files", "write_bytes"]);
    assert_eq!(sums, [files + 1, files + (mib << 20)]);
}

pub fn files_that_are_read_again_and_again_are_one_folder(node: &Node, mount: &Path) {
    let (files, data) = (scaled(8000), mount.join("data"));
    let path = |n: u64| data.join(format!("class{}/{n}", n % 40));
    (0..40).for_each(|n| fs::create_dir_all(path(n).parent().unwrap()).unwrap());
    (0..files).for_each(|n| fs::write(path(n), [1; 100]).unwrap());
    let is_exact = |_| {
        let report = node.job(|step| {
            step.does(|| {
                for n in (0..4).flat_map(|_| 0..files) {
                    File::open(path(n)).unwrap().read_exact(&mut [0; 100]).unwrap();
                }
                (0..7).for_each(|_| drop(File::open(data.join("class1/none")).unwrap_err()));
            })
        });

        let row = folder(&report, &data);
        let fields = ["reads", "read_bytes", "opens", "failed_lookups"];
        assert_eq!(numbers(row, fields), [4 * files, 400 * files, 4 * files + 7, 7]);
        let mut own = report.rows("files").iter().filter(|it| it["mount"] == json!(mount));
        assert!(own.all(|file| file["reads"] == 4 || file["may_be_short"] == true));
        let is_exact = row["files_are_estimated"] == false;
        let slack = if is_exact { 0 } else { files / 10 };
        assert!(number(row, "files").abs_diff(files) <= slack, "{row}");
        is_exact && row["may_be_short"] == false
    };
    // A daemon that gets no CPU for a while misses names, and must then say that it estimates.
    assert!((0..4).any(is_exact), "the number of files was never exact");
}

pub fn files_that_take_the_place_of_removed_ones_keep_their_own_bytes(node: &Node, mount: &Path) {
    let top = |n: u32| mount.join(format!("s{n}"));
    let task = |n| {
        fs::create_dir_all(top(n).join("tmp")).unwrap();
        fs::write(top(n).join("tmp/out"), [1; 1000]).unwrap();
        fs::remove_dir_all(top(n)).unwrap();
        // The kernel reuses their addresses only after a moment.
        thread::sleep(Duration::from_millis(20));
    };
    let by_processes = node.job(|step| (0..80).for_each(|n| step.does(|| task(n))));
    let by_one_thread = node.job(|step| step.does(|| (0..80).for_each(task)));

    for report in [by_processes, by_one_thread] {
        let bytes = (0..80).map(|n| report.file(&top(n).join("tmp/out"))["write_bytes"].as_u64());
        assert_eq!(Vec::from_iter(bytes), [Some(1000); 80]);
        assert_eq!(numbers(folder(&report, mount), ["files", "write_bytes"]), [80, 80_000]);
    }
}

pub fn a_file_has_its_size_its_order_and_its_locks(node: &Node, mount: &Path) {
    fs::write(mount.join("out"), [1; 70_000]).unwrap();
    fs::write(mount.join("in"), vec![1; 1 << 20]).unwrap();
    let report = node.job(|step| {
        step.run(
            mount,
            "dd if=/dev/zero of=out bs=1000 count=50 status=none; echo a >>log; echo b >>log",
        );
        step.does(|| {
            env::set_current_dir(mount).unwrap();
            let file = File::open("in").unwrap();
            for (offset, bytes) in [(0, 100), (100, 101), (5000, 1024), (300, 2000), (2300, 1)] {
                file.read_exact_at(&mut vec![0; bytes], offset).unwrap();
            }
            // A `struct flock` of zeros is a lock for reading all of the file.
            call!(SYS_fcntl, file.as_raw_fd(), libc::F_SETLK, [0_u64; 4].as_ptr());
            call!(SYS_flock, file.as_raw_fd(), libc::LOCK_SH);
            file.write_at(&[1], 0).unwrap_err();
            fs::metadata("in").unwrap();
        });
    });

    let file = |name| report.file(&mount.join(name));
    assert_eq!(numbers(file("out"), ["size_bytes", "sequential", "random"]), [50_000, 50, 0]);
    assert_eq!(numbers(file("log"), ["size_bytes", "sequential", "opens"]), [4, 2, 2]);
    assert_eq!(file("in")["read_order"], json!([3, 1, 1]));
    assert_eq!(file("in")["read_sizes"], json!([2, 2, 1, 0, 0, 0, 0, 0, 0, 0]));
    let fields = ["size_bytes", "calls_by_activity/lock", "calls_by_activity/stat", "errors"];
    assert_eq!(numbers(file("in"), fields), [1 << 20, 2, 1, 1]);
    assert!(number(file("out"), "last_us") <= number(file("in"), "first_us"));
}

pub fn ranks_on_two_nodes_share_a_file(node: &Node, mount: &Path) {
    let other = Node::new(&format!("producer.name = 'other'\n{}", only_hooks(&["read_write"])));
    other.last_job.set(node.last_job.get());
    let (shared, saved) = (mount.join("shared"), scratch());
    for (node, ranks) in [(node, [0, 1]), (&other, [2, 3])] {
        node.job(|step| {
            for rank in ranks {
                let script = format!("head -c {} /dev/zero >>shared", 100 << rank);
                // By its cgroup, and by a launcher's variable.
                match rank < 2 {
                    true => step.child(&format!("task_{rank}")).run(mount, &script),
                    false => {
                        step.shell(mount, &script).env("PMI_RANK", rank.to_string()).succeeds()
                    }
                };
            }
        });
        let (id, file) = (node.last_job.get(), saved.path().join(format!("{}.iolens", ranks[0])));
        node.daemon
            .client(&["collect", "--local", "-j", &id.to_string(), "-o"])
            .arg(&file)
            .succeeds();
    }

    let report = merged(saved.path());
    assert_eq!(numbers(report.file(&shared), ["write_bytes", "ranks", "nodes"]), [1500, 4, 2]);
    for rank in 0..4 {
        let row = report.row("ranks", "rank", rank);
        assert_eq!(number(row, "write_bytes"), 100 << rank);
        assert_eq!((&row["step"], row["node"] == "other"), (&json!("0"), rank >= 2));
    }
}
