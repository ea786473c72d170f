//! Containers that make no cgroup: short lives, reused namespaces and names that users choose.

mod on_host {
    use std::fs::{self, File};
    use std::path::Path;

    use crate::harness::{
        Cgroup, Daemon, DaemonOptions, Images, Mount, Run, command, iolens, scratch, wait_for,
        write,
    };

    struct Node {
        daemon: Daemon,
        cgroup: Cgroup,
        mount: Mount,
        images: Images,
    }

    impl Node {
        fn new() -> Self {
            let (cgroup, mount, images) = (Cgroup::new(), Mount::tmpfs(), Images::new());
            let daemon = DaemonOptions::watching(&cgroup).patient().start();
            Self { daemon, cgroup, mount, images }
        }

        fn ch_run(&self, image: &Path, script: &str) -> String {
            self.cgroup.ch_run(image, &self.mount, script).succeeds()
        }
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_container_of_100_ms_is_named_and_so_is_one_that_ends_at_once() {
        let node = Node::new();

        node.ch_run(&node.images.folder("brief"), &(write(100, "/data") + "; sleep 0.1"));
        node.ch_run(&node.images.folder("instant"), "printf 12345 >/data/file");

        let writers = node.daemon.writers(&node.mount, &[100, 5]);
        for (bytes, name) in [(100, "brief"), (5, "instant")] {
            let cgroup = ("cgroup", node.cgroup.path.as_str());
            writers.assert(bytes, &[("container", name), ("runtime", "charliecloud"), cgroup]);
        }
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_reused_namespace_number_carries_no_name_over() {
        let node = Node::new();
        let (mut amounts, mut numbers) = (Vec::new(), Vec::new());

        // Another process may take the number in between.
        wait_for("the kernel to reuse a namespace's number", || {
            let bytes = 100 + amounts.len() as u64;
            let script = write(bytes, "/data") + "; readlink /proc/self/ns/mnt";
            let number = node.ch_run(&node.images.folder(format!("image-{bytes}")), &script);
            let reused = numbers.last() == Some(&number);
            amounts.push(bytes);
            numbers.push(number);
            if reused { Ok(()) } else { Err(format!("{numbers:?}")) }
        });

        let writers = node.daemon.writers(&node.mount, &amounts);
        for bytes in amounts {
            writers.assert(bytes, &[("container", &format!("image-{bytes}"))]);
        }
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_namespace_without_a_runtimes_marks_is_no_container() {
        let node = Node::new();
        let image = node.images.folder("unmarked");
        let unshared = |script: &str| {
            let line = r#"exec env -i PATH="$PATH" unshare --mount sh -ec "$1" sh "$2""#;
            node.cgroup.shell(&node.mount, line).arg(script).arg(&image).succeeds()
        };

        node.cgroup.run(&node.mount, &write(100, "."));
        unshared(&write(200, "."));
        unshared(&format!(
            r#"mount --bind . "$1/data"; mount --bind /dev "$1/dev"; exec chroot "$1" /bin/sh -c '{}'"#,
            write(400, "/data")
        ));

        let writers = node.daemon.writers(&node.mount, &[700]);
        writers.assert(700, &[("cgroup", &node.cgroup.path), ("container", ""), ("runtime", "")]);
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn quotes_newlines_escape_codes_and_invalid_utf8_in_a_name_stay_text() {
        let node = Node::new();
        let name = b"a\"} 1\nforged_total{b=\"\\ \x1b[31m\x07\xc2\x9b\xff-end";
        let label = "a\"} 1\nforged_total{b=\"\\ \x1b[31m\x07\u{9b}\\xff-end";

        node.ch_run(&node.images.folder(name), "printf 12345 >/data/file");

        node.daemon.writers(&node.mount, &[5]).assert(5, &[("container", label)]);
        let folder = scratch();
        let scrape = folder.path().join("scrape");
        fs::write(&scrape, node.daemon.get("/metrics")).unwrap();
        let mut promtool = command("promtool", &["check", "metrics"]);
        assert_eq!(promtool.stdin(File::open(&scrape).unwrap()).succeeds(), "");

        let port = node.daemon.ldms.port().to_string();
        let ls = iolens(&["ls", "-h", "127.0.0.1", "-p", &port, "-l", "-v"]).succeeds();
        assert!(ls.contains("-end"), "{ls}");
        let hist = node.daemon.client(&["hist", "--op", "write", "--container", label]).succeeds();
        assert!(hist.contains("calls = 1"), "{hist}");
        for text in [&ls, &hist] {
            let active = |it: char| it.is_control() && !"\n\t".contains(it) || it == '\u{fffd}';
            assert!(!text.contains(active) && !text.contains("\nforged"), "{text:?}");
        }
    }
}
