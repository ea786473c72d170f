//! The web page in a real browser, over a real daemon and real I/O.

mod on_host {
    use std::fs;

    use nix::sys::signal::Signal;
    use serde_json::json;

    use crate::harness::{
        Browser, Cgroup, Daemon, DaemonOptions, Filesystem, Images, Mount, Run, scratch, write,
    };
    use crate::pki::{Pki, TOKEN};

    /// A container takes its name from a folder, so this has no slash.
    const MARKUP: &str = "<img src=x onerror=\"window.ran=1\"><b>&amp;'#?%\u{202e}";
    const MARKUP_SHOWN: &str = "<img src=x onerror=\"window.ran=1\"><b>&amp;'#?%\\u{202e}";
    /// The id of the part of the page that is shown.
    const VIEW: &str = "document.querySelector('main > [id]:not([hidden])').id";

    fn url(daemon: &Daemon, query: &str) -> String {
        format!("http://{}/{query}", daemon.http)
    }

    fn texts(selector: &str) -> String {
        format!("[...document.querySelectorAll({selector:?})].map(it => it.textContent)")
    }

    /// The table's rows as job, container, bytes read and bytes written.
    const ROWS: &str = "[...document.querySelectorAll('#charts:not([hidden]) tbody tr')]\
        .map(row => [0, 1, 5, 6].map(at => row.cells[at].textContent))";

    /// Whether a chart has a pixel close to a colour of the style sheet.
    fn painted(card: &str, colour: &str) -> String {
        format!(
            "(canvas => {{
                const hex = getComputedStyle(canvas).getPropertyValue('--{colour}');
                const wanted = [1, 3, 5].map(at => parseInt(hex.slice(at, at + 2), 16));
                const all = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data;
                return all.some((_, at) => at % 4 == 0 && wanted.every((it, i) => Math.abs(it - all[at + i]) < 8));
            }})(document.querySelector('#{card} canvas'))"
        )
    }

    fn choose(browser: &mut Browser, menu: &str, value: &str) {
        browser.eval(&format!(
            "(menu => {{ menu.value = {}; menu.dispatchEvent(new Event('change')); }})\
             (document.getElementById('{menu}'))",
            json!(value)
        ));
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn the_page_charts_jobs_and_containers_and_keeps_filters_in_the_url() {
        let (parent, disk, images) = (Cgroup::new(), Filesystem::disk("ext4"), Images::new());
        let slurm = parent.child("slurmstepd.scope");
        let [job_7, job_8] = ["job_7", "job_8"].map(|name| slurm.child(name));
        let marked_image = images.folder(MARKUP);
        let cold = disk.cold_file(1 << 20);
        let daemon = DaemonOptions::watching(&parent).patient().start();
        let mut browser = Browser::open(&url(&daemon, ""));
        browser.settles_at(VIEW, "quiet");
        browser.screenshot("page-empty");

        let writes = |count| format!("dd if=/dev/zero of=/data/out bs=64k count={count}");
        job_7.ch_run(&marked_image, &disk, &writes(96)).succeeds();
        job_7.ch_run(&images.folder("solver"), &disk, &writes(32)).succeeds();
        // The first read of the whole file comes from storage, and three more from the cache.
        let reads = format!("dd if={} of=/dev/null bs=1M count=1", cold.display());
        job_8.run(&disk, &format!("for _ in 1 2 3 4; do {reads}; done"));

        let mount = disk.to_str().unwrap();
        let offered = format!("{}.includes({mount:?})", texts("#mount option"));
        browser.settles_at(&offered, true);
        choose(&mut browser, "mount", mount);
        let marked = ["7", MARKUP_SHOWN, "-", "6.00 MiB"];
        // The runtime looks at the folder before its container begins.
        let outside = ["7", "", "-", "-"];
        let all =
            json!([marked, ["8", "", "4.00 MiB", "-"], ["7", "solver", "-", "2.00 MiB"], outside]);
        browser.settles_at(ROWS, all.clone());
        for (selector, expected) in [
            ("#by-container li > :nth-child(2)", json!([MARKUP_SHOWN, "solver", "no container"])),
            ("#by-job li > :nth-child(2)", json!(["job 7", "job 8"])),
            ("#cache h2 .note", json!(["75% of the bytes read"])),
            ("#sizes .column[title='0 reads, 128 writes'] > :last-child", json!(["64K"])),
            ("#sizes .column[title='4 reads, 0 writes'] > :last-child", json!(["1M"])),
        ] {
            assert_eq!(browser.eval(&texts(selector)), expected, "{selector}");
        }
        for scheme in ["light", "dark"] {
            browser.prefer(scheme);
            browser.settles_at(&painted("latency", "heat"), true);
            for card in ["by-container", "by-job"] {
                browser.settles_at(&painted(card, "blue"), true);
            }
            browser.screenshot(&format!("page-{scheme}"));
        }

        let plot = "document.querySelector('#latency .u-over').getBoundingClientRect().toJSON()";
        let plot = browser.eval(plot);
        let [x, y] = ["right", "bottom"].map(|edge| plot[edge].as_f64().unwrap() - 5.0);
        browser.call("Input.dispatchMouseEvent", json!({"type": "mouseMoved", "x": x, "y": y}));
        browser.settles_at(&format!("{}[0].includes('calls/s took')", texts(".reading")), true);

        browser.eval("document.querySelector('#by-container .legend a').click()");
        assert_eq!(browser.eval(ROWS), json!([marked]));
        assert_eq!(browser.eval("new URLSearchParams(location.search).get('container')"), MARKUP);
        assert_eq!(
            browser.eval("[window.ran, document.querySelector('main img, b')]"),
            json!([null, null])
        );
        let shared = browser.eval("location.href");
        choose(&mut browser, "job", "8");
        assert_eq!(browser.eval(VIEW), "unmatched");
        browser.eval("history.go(-2)");
        browser.settles_at(ROWS, all);

        browser.go(shared.as_str().unwrap());
        browser.settles_at(VIEW, "unmatched");
        assert_eq!(browser.eval("document.querySelector('#container').value"), MARKUP);
        job_8.run(&disk, &reads);
        job_7.ch_run(&marked_image, &disk, &writes(16)).succeeds();
        browser.settles_at(ROWS, json!([["7", MARKUP_SHOWN, "-", "1.00 MiB"]]));
        assert_eq!(browser.errors(), [""; 0]);

        // Were the page careless, its policy would still stop this.
        let careless = "try { document.body.innerHTML = '<b>'; } catch (error) { error.name }";
        assert_eq!(browser.eval(careless), "TypeError");
        assert_ne!(browser.errors(), [""; 0]);
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn the_page_asks_for_the_token_and_outlasts_a_restart() {
        let (pki, cgroup, mount) = (Pki::new(), Cgroup::new(), Mount::tmpfs());
        let config = format!("[web]\ntoken_file = {:?}\n", pki.path("token"));
        let mut daemon = DaemonOptions::watching(&cgroup).config(&config).start();
        let mut browser = Browser::open(&url(&daemon, &format!("?mount={}", mount.display())));
        let log_in = |browser: &mut Browser, token: &str| {
            browser.settles_at(VIEW, "login");
            browser.call("Input.insertText", json!({"text": token}));
            browser.eval("document.querySelector('#login button').click()");
        };
        let hidden = |id: &str| format!("document.getElementById('{id}').hidden");
        let write_five = || cgroup.run(&mount, "printf 12345 >file");

        log_in(&mut browser, "not-the-operators-token");
        browser.settles_at(&hidden("refused"), false);
        browser.screenshot("page-login");
        log_in(&mut browser, TOKEN);
        browser.settles_at(VIEW, "unmatched");
        browser.go(&url(&daemon, &format!("?calls=write&mount={}", mount.display())));
        browser.settles_at(VIEW, "unmatched");
        write_five();
        browser.settles_at(ROWS, json!([["", "", "-", "5 B"]]));

        daemon.restart(|| browser.settles_at(&hidden("trouble"), false));
        browser.settles_at(&hidden("trouble"), true);
        write_five();
        browser.settles_at(ROWS, json!([["", "", "-", "10 B"]]));

        pki.secret("token", "s3cret-after-the-rotation");
        daemon.process.signal(Signal::SIGHUP);
        browser.settles_at(VIEW, "login");
        assert_eq!(browser.eval("sessionStorage.length"), 0);
        let expected = [
            "of 401",
            "of 503",
            "status 503",
            "ERR_CONNECTION",
            "ERR_EMPTY_RESPONSE",
            "does not answer",
        ];
        for error in browser.errors() {
            assert!(expected.iter().any(|it| error.contains(it)), "{error}");
        }
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn the_page_shows_a_stuck_call_until_it_returns() {
        let (cgroup, fuse) = (Cgroup::new(), Filesystem::fuse());
        let daemon = Daemon::watching(&cgroup);
        let mut browser = Browser::open(&url(&daemon, "?calls=read"));
        let reader = cgroup.paused_reader(&fuse.cold_file(4096));

        let hang = fuse.hang();
        reader.resume();
        browser.settles_at(&texts("tr.bad td:nth-child(5)"), json!([fuse.to_str()]));
        let banner = browser.eval("document.querySelector('#stuck:not([hidden])').textContent");
        assert!(banner.as_str().unwrap().ends_with(fuse.to_str().unwrap()), "{banner}");
        browser.screenshot("page-stuck");
        drop(hang);
        reader.succeeds();

        browser.settles_at("document.querySelectorAll('tr.bad, #stuck:not([hidden])').length", 0);
        assert_eq!(browser.errors(), [""; 0]);
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn the_six_busiest_jobs_have_a_line_each_and_the_rest_share_one() {
        let (parent, mount) = (Cgroup::new(), Mount::tmpfs());
        let slurm = parent.child("slurmstepd.scope");
        let jobs: Vec<_> = (1..=8).map(|id| (id, slurm.child(&format!("job_{id}")))).collect();
        let daemon = DaemonOptions::watching(&parent).patient().start();
        let mut browser = Browser::open(&url(&daemon, "?calls=write"));
        browser.settles_at(VIEW, "unmatched");

        for (id, job) in &jobs {
            job.run(&mount, &write(100 * id, "."));
        }

        let names = json!(["job 8", "job 7", "job 6", "job 5", "job 4", "job 3", "2 more"]);
        browser.settles_at(&texts("#by-job li > :nth-child(2)"), names);
        assert_eq!(browser.errors(), [""; 0]);
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn the_harness_sees_the_errors_of_a_page_in_a_file() {
        let folder = scratch();
        let page = folder.path().join("page.html");
        fs::write(&page, "<img src=absent.png><script>console.error('said'); thrown()</script>")
            .unwrap();

        let errors = Browser::open(&format!("file://{}", page.display())).errors().concat();

        for part in ["absent.png", "said", "thrown is not defined"] {
            assert!(errors.contains(part), "no {part} in {errors}");
        }
    }
}
