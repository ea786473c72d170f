//! What is special to Lustre. Its counts are compared in `fio`, and its mounts' names in `mounts`.

mod on_lustre {
    use std::fs::{self, File};
    use std::io::{Read, Write};
    use std::path::Path;

    use crate::harness::lustre::{self, NAME};
    use crate::harness::{
        Cases, Cgroup, Child, DaemonOptions, Filesystem, Metrics, Report, Run, on, only_hooks,
        pause, wait_until_stopped,
    };

    const MIB: usize = 1 << 20;
    /// Lustre reads ahead in other threads from 64 MiB into a file.
    const BYTES: usize = 192 * MIB;

    /// A pattern for the names of the object clients behind this path. Other tests have their own.
    fn clients(path: &Path) -> String {
        let instance = lustre::tool("lfs").args(["getname", "--instance"]).arg(path).succeeds();
        format!("*-osc-{}", instance.trim())
    }

    /// Has the client give up its locks, and with them its cached pages.
    fn forget(path: &Path) {
        let setting = format!("ldlm.namespaces.{}.lru_size=clear", clients(path));
        lustre::tool("lctl").args(["set_param", &setting]).succeeds();
    }

    /// What the client has fetched from the object server, by its own account.
    fn fetched(path: &Path) -> u64 {
        let stats = format!("osc.{}.stats", clients(path));
        let stats = lustre::tool("lctl").args(["get_param", "-n", &stats]).succeeds();
        // A row reads `read_bytes COUNT samples [bytes] LEAST MOST SUM ...`.
        let rows = stats.lines().filter(|row| row.starts_with("read_bytes "));
        rows.map(|row| row.split_whitespace().nth(6).unwrap().parse::<u64>().unwrap()).sum()
    }

    /// Each reads the whole file, and all start together. Gives what Lustre fetched meanwhile.
    fn read_together(cgroup: &Cgroup, path: &Path, block: usize, readers: usize) -> u64 {
        let read = || {
            let (mut file, mut buffer) = (File::open(path).unwrap(), vec![1; block]);
            pause();
            (0..BYTES / block).for_each(|_| file.read_exact(&mut buffer).unwrap());
        };
        let (before, children) =
            (fetched(path), Vec::from_iter((0..readers).map(|_| cgroup.start(read))));
        children.iter().for_each(|child| wait_until_stopped(child.pid()));
        for child in &children {
            nix::sys::signal::kill(child.pid(), nix::sys::signal::SIGCONT).unwrap();
        }
        children.into_iter().for_each(Child::succeeds);
        fetched(path) - before
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_cold_read_is_storage_and_its_repeat_is_cache_unless_fetched_again() {
        let mount = Filesystem::lustre();
        let (path, block) = (mount.new_path(), vec![1; MIB]);
        let mut file = File::create(&path).unwrap();
        (0..BYTES / MIB).for_each(|_| file.write_all(&block).unwrap());
        file.sync_all().unwrap();
        drop(file);
        let mut cases = Cases::start(&only_hooks(&["read_write", "cache"]));

        let mut passes = Vec::new();
        for (block, readers) in [(MIB / 16, 1), (MIB, 1), (16 * MIB, 1), (MIB, 4), (16 * MIB, 4)] {
            forget(&path);
            for is_cold in [true, false] {
                let pass = if is_cold { "cold" } else { "repeat" };
                let name = format!("{pass}, {readers} reading {} KiB at a time", block >> 10);
                let (case, bytes) = (cases.add(&name), (readers * BYTES) as u64);
                let fetched = read_together(&case.cgroup, &path, block, readers);
                assert!(!is_cold || fetched >= BYTES as u64, "{name}: Lustre fetched {fetched}");
                case.expect("served_bytes_total", &[on(&mount)], bytes);
                passes.push((name, is_cold, bytes, fetched));
            }
        }

        let (metrics, mut wrong) = (cases.check(), Vec::new());
        for (case, (name, is_cold, bytes, fetched)) in cases.all().iter().zip(passes) {
            let own = metrics.of(&case.cgroup).on(&mount);
            let [cache, storage, direct] =
                ["cache", "storage", "direct"].map(|it| served(&own, it));
            let figures = [cache, storage, direct, fetched].map(|it| it >> 20);
            println!("{name}: MiB of cache, storage, direct and fetched: {figures:?}");
            // Lustre makes large reads direct by itself, and so fetches them each time.
            let holds = match is_cold || fetched >= bytes {
                true => (storage + direct) * 100 >= bytes * 95,
                false => (cache + fetched) * 100 >= bytes * 95,
            };
            wrong.extend((!holds).then_some((name, figures)));
        }
        assert!(wrong.is_empty(), "MiB of cache, storage, direct and fetched: {wrong:?}");
    }

    fn served(metrics: &Metrics, source: &str) -> u64 {
        metrics.with("source", source).count("iolens_served_bytes_total")
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_filesystem_and_a_folder_of_it_have_one_name_in_records() {
        let (cgroup, mounts) = (Cgroup::new(), ["", "projects"].map(lustre::mount));
        let daemon = DaemonOptions::watching(&cgroup).start();
        let service = cgroup.child("copy.service");

        service.does(|| mounts.iter().for_each(|it| fs::write(it.join("named"), "123").unwrap()));

        let report = Report::from(&mut daemon.client(&["report", "copy.service"]));
        let listed = report.0["filesystems"].as_array().unwrap();
        for mount in &mounts {
            let own = listed.iter().find(|it| it["path"] == mount.to_str().unwrap());
            assert_eq!(own.unwrap()["filesystem"], format!("lustre:{NAME}"), "{listed:?}");
        }
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn the_manuals_site_probe_counts_each_glimpse() {
        let manual = include_str!("../../../docs/operations.md");
        let example = &manual[manual.find("[[probe]]\nname = \"lustre_glimpse\"").unwrap()..];
        let mount = Filesystem::lustre();
        let file = mount.file(5);
        let mut cases =
            Cases::start(&(only_hooks(&["read_write"]) + example.split("```").next().unwrap()));
        let case = cases.add("stat");

        case.cgroup.does(|| (0..7).for_each(|_| assert_eq!(file.metadata().unwrap().len(), 5)));

        case.expect("probe_latency_seconds_count", &[("probe", "lustre_glimpse")], 7);
        cases.check();
    }
}
