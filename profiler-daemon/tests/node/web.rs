//! The web page in a real browser, over a real daemon and real I/O.

mod on_host {
    use std::fs;

    use nix::sys::signal::Signal;
    use serde_json::{Value, json};

    use crate::harness::{
        Browser, Cgroup, Daemon, DaemonOptions, Filesystem, Images, Job, Mount, Run, iolens,
        scratch, wait_for,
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

    /// The table's rows as workload, bytes read and bytes written, in the order of their names.
    const ROWS: &str = "[...document.querySelectorAll('#charts:not([hidden]) tbody tr')]\
        .map(row => [row.querySelector('.who'), row.cells[3], row.cells[4]].map(it => it.textContent.trim())).sort()";

    fn hidden(id: &str) -> String {
        format!("document.getElementById('{id}').hidden")
    }

    fn says(id: &str, text: &str) -> String {
        format!("document.querySelector('#{id}:not([hidden])')?.textContent.includes({text:?})")
    }

    /// The names in a chart's legend. Whether a container has been found gone yet is left out.
    fn legend(chart: &str) -> String {
        format!("{}.map(it => it.replace(' (ended)', ''))", texts(&format!("#{chart} .key button")))
    }

    /// Whether a shape has been drawn in an area.
    fn drawn(selector: &str) -> String {
        format!("[...document.querySelectorAll({selector:?})].some(it => it.getBBox().height > 0)")
    }

    /// Moves the mouse to the middle of an element.
    fn point_at(browser: &mut Browser, selector: &str) {
        let place = browser.eval(&format!(
            "(it => ({{type: 'mouseMoved', x: it.left + it.width / 2, y: it.top + it.height / 2}}))\
             (document.querySelector({selector:?}).getBoundingClientRect())"
        ));
        browser.call("Input.dispatchMouseEvent", place);
    }

    /// Loads the page until it begins with this. It does without a history that is slow to answer.
    #[track_caller]
    fn opens_on(browser: &mut Browser, url: &str, expression: &str, expected: impl Into<Value>) {
        let expected = expected.into();
        wait_for(expression, || {
            browser.go(url);
            browser.settles_at(&format!("{VIEW} == 'measuring'"), false);
            let seen = browser.eval(expression);
            if seen == expected { Ok(()) } else { Err(format!("it is {seen}")) }
        });
    }

    fn become_phone(browser: &mut Browser) {
        let screen = json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": true});
        browser.call("Emulation.setDeviceMetricsOverride", screen);
        browser.settles_at("[innerWidth, document.documentElement.scrollWidth]", json!([360, 360]));
    }

    /// Whether all of an element's text is within the screen's width, and none of it is cut off or covered.
    fn is_legible(selector: &str) -> String {
        format!(
            "(element => {{
                element.scrollIntoView({{block: 'center', inline: 'nearest'}});
                const range = new Range();
                range.selectNodeContents(element);
                const lines = [...range.getClientRects()].filter(it => it.width > 2);
                const isSeen = (it, x) => element.contains(document.elementFromPoint(x, it.top + it.height / 2));
                return lines.length > 0 && lines.every(it => isSeen(it, it.left + 1) && isSeen(it, it.right - 1));
            }})(document.querySelector({selector:?}))"
        )
    }

    fn screenshots(browser: &mut Browser, name: &str) {
        for scheme in ["dark", "light"] {
            browser.prefer(scheme);
            browser.screenshot(&format!("{name}-{scheme}"));
        }
    }

    /// The page goes on asking through a restart.
    fn only_the_daemons_absence_was_logged(browser: &mut Browser) {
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

        let writes = |count| format!("dd if=/dev/zero of=/data/out bs=128k count={count}");
        job_7.ch_run(&marked_image, &disk, &writes(48)).succeeds();
        job_7.ch_run(&images.folder("solver"), &disk, &writes(16)).succeeds();
        // The first read of the whole file comes from storage, and three more from the cache.
        let reads = format!("dd if={} of=/dev/null bs=1M count=1", cold.display());
        job_8.run(&disk, &format!("for _ in 1 2 3 4; do {reads}; done"));

        let mount = disk.to_str().unwrap();
        let offered = format!("{}.includes({mount:?})", texts("#mount option"));
        browser.settles_at(&offered, true);
        choose(&mut browser, "mount", mount);
        let marked = [&format!("job 7 {MARKUP_SHOWN}"), "-", "6 MiB"];
        // The runtime looks at the folder before its container begins.
        let outside = ["job 7", "-", "-"];
        let all = json!([marked, ["job 7 solver", "-", "2 MiB"], outside, ["job 8", "4 MiB", "-"]]);
        browser.settles_at(ROWS, all.clone());
        for (expression, expected) in [
            (
                format!("{}.slice(1)", legend("bytes-by-container")),
                json!(["solver", "no container"]),
            ),
            (legend("bytes-by-job"), json!(["job 7", "job 8"])),
            (texts("#cache h3 small"), json!(["75% from the cache"])),
            (texts("#sizes .write :is(b, li > :last-child)"), json!(["128 KiB", "64"])),
            (texts("#sizes .read :is(b, li > :last-child)"), json!(["1 MiB", "4"])),
        ] {
            assert_eq!(browser.eval(&expression), expected, "{expression}");
        }
        for shape in ["#latency .heat", "#bytes-by-job .under", "#bytes-by-container .under"] {
            browser.settles_at(&drawn(shape), true);
        }
        screenshots(&mut browser, "page");

        point_at(&mut browser, "#latency .heat[opacity='1']");
        browser.settles_at(&format!("{}[0].includes('/s took')", texts(".reading")), true);

        browser
            .eval("[...document.querySelectorAll('.who a')].find(it => it.text[0] == '<').click()");
        assert_eq!(browser.eval(ROWS), json!([marked]));
        assert_eq!(browser.eval("new URLSearchParams(location.search).get('container')"), MARKUP);
        assert_eq!(
            browser
                .eval("[window.ran, document.querySelector('main img, #workloads b, #plots b')]"),
            json!([null, null])
        );
        let shared = browser.eval("location.href");
        choose(&mut browser, "job", "8");
        assert_eq!(browser.eval(VIEW), "unmatched");
        browser.eval("history.go(-2)");
        browser.settles_at(ROWS, all);

        opens_on(&mut browser, shared.as_str().unwrap(), ROWS, json!([marked]));
        assert_eq!(browser.eval("document.querySelector('#container').value"), MARKUP);
        job_8.run(&disk, &reads);
        job_7.ch_run(&marked_image, &disk, &writes(8)).succeeds();
        browser.settles_at(ROWS, json!([[marked[0], "-", "7 MiB"]]));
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
            assert_eq!(browser.eval(&texts("#login button")), json!(["Log in"]));
            browser.call("Input.insertText", json!({"text": token}));
            browser.eval("document.querySelector('#login button').click()");
        };
        let write_five = || cgroup.run(&mount, "printf 12345 >file");

        log_in(&mut browser, "not-the-operators-token");
        browser.settles_at(&hidden("refused"), false);
        browser.screenshot("page-login");
        log_in(&mut browser, TOKEN);
        browser.settles_at(VIEW, "unmatched");
        browser.go(&url(&daemon, &format!("?calls=write&mount={}", mount.display())));
        browser.settles_at(VIEW, "unmatched");
        write_five();
        browser.settles_at(ROWS, json!([[cgroup.path, "-", "5 B"]]));

        daemon.restart(|| browser.settles_at(&hidden("trouble"), false));
        browser.settles_at(&says("restart", "The daemon restarted at"), true);
        browser.settles_at(&hidden("trouble"), true);
        write_five();
        browser.settles_at(ROWS, json!([[cgroup.path, "-", "10 B"]]));

        pki.secret("token", "s3cret-after-the-rotation");
        daemon.process.signal(Signal::SIGHUP);
        browser.settles_at(VIEW, "login");
        assert_eq!(browser.eval("sessionStorage.length"), 0);
        only_the_daemons_absence_was_logged(&mut browser);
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
        browser.settles_at(&texts("tr.bad .mount"), json!([fuse.to_str()]));
        let banner = browser.eval("document.querySelector('#stuck:not([hidden])').textContent");
        assert!(banner.as_str().unwrap().ends_with(fuse.to_str().unwrap()), "{banner}");
        become_phone(&mut browser);
        browser.settles_at(&is_legible("#stuck"), true);
        browser.screenshot("page-stuck");
        drop(hang);
        reader.succeeds();

        browser.settles_at("document.querySelectorAll('tr.bad, #stuck:not([hidden])').length", 0);
        assert_eq!(browser.errors(), [""; 0]);
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_frozen_daemon_and_a_restart_are_told_of_and_hide_no_stuck_call() {
        let (cgroup, fuse) = (Cgroup::new(), Filesystem::fuse());
        let mut daemon = Daemon::watching(&cgroup);
        let mut browser = Browser::open(&url(&daemon, "?calls=read"));
        let (file, mount) = (fuse.cold_file(4096), fuse.to_str().unwrap());
        cgroup.run(&fuse, &format!("cat {}", fuse.file(5).display()));
        let reader = cgroup.paused_reader(&file);
        let hang = fuse.hang();
        reader.resume();
        browser.settles_at(&says("stuck", mount), true);

        // The console would tell of a request that had been given up.
        daemon.process.signal(Signal::SIGSTOP);
        browser.settles_at(&says("trouble", "does not answer"), true);
        assert_eq!(browser.errors(), [""; 0]);
        daemon.process.signal(Signal::SIGCONT);
        browser.settles_at(&hidden("trouble"), true);

        daemon.restart_as(Signal::SIGTERM, || (), &mut iolens(&[]));
        let warning = says("restart", &format!("on {mount} and may still hang"));
        browser.settles_at(&warning, true);
        browser.settles_at(&texts("tr.unsure .mount"), json!([mount]));
        browser.settles_at(&drawn("#calls-by-job .shade"), true);
        let readouts = texts("#calls-by-job .key output, .reading");
        let in_gap = format!("[{}[0].endsWith('in a gap'), ...{readouts}]", texts(".moment"));
        // In one step, since the axis moves on with each sample.
        let aimed = format!(
            "(it => {{
                const {{left, width, top}} = it.getBoundingClientRect();
                it.dispatchEvent(new PointerEvent('pointermove', {{clientX: left + width / 2, clientY: top, bubbles: true}}));
                return {in_gap};
            }})(document.querySelector('#calls-by-job .shade'))"
        );
        assert_eq!(browser.eval(&aimed), json!([true, "-", "-"]));
        screenshots(&mut browser, "page-restart");

        // A page that is opened only now learns it from the history.
        opens_on(&mut browser, &url(&daemon, "?calls=read"), &warning, true);
        become_phone(&mut browser);
        browser.settles_at(&is_legible("#restart span"), true);
        browser.eval("document.querySelector('#restart button').click()");
        assert_eq!(browser.eval(&hidden("restart")), true);
        drop(hang);
        reader.succeeds();
        only_the_daemons_absence_was_logged(&mut browser);
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn the_page_opens_on_the_last_minutes_and_hides_no_busy_job() {
        let (parent, mount) = (Cgroup::new(), Mount::tmpfs());
        let mut jobs = Vec::from_iter((1..=17).map(|id| Job::new(&parent, id, 0)));
        let walker = Job::new(&parent, 301, 0);
        let daemon = DaemonOptions::watching(&parent).patient().start();
        for (id, job) in (1..).zip(&jobs) {
            job.step.does(|| fs::write(mount.join("file"), vec![1; 10 * id]).unwrap());
        }
        walker.step.does(|| (0..5000).for_each(|_| assert!(mount.is_dir())));
        daemon.settles_at(1530, |it| it.on(&mount).writes().count("iolens_bytes_total"));

        let mut browser = Browser::open("about:blank");
        let address = url(&daemon, &format!("?mount={}/", mount.display()));
        let names = json!(["job 17", "job 16", "job 15", "job 14", "job 13", "job 12", "11 more"]);
        opens_on(&mut browser, &address, &legend("bytes-by-job"), names);
        assert_eq!(browser.eval(&format!("{}[0]", legend("calls-by-job"))), "job 301");
        let first = "(row => [row.querySelector('.who'), row.cells[4], row.cells[6]]\
            .map(it => it.textContent.trim()))(document.querySelector('tbody tr'))";
        assert_eq!(browser.eval(first), json!(["job 301.0", "-", "5k"]));
        browser.eval("document.querySelector('[title=\"Sort by Written\"]').click()");
        assert_eq!(browser.eval(first), json!(["job 17.0", "170 B", "1"]));

        // Job 1 comes from below the rows that are shown, and goes above the one with the focus.
        browser.eval("document.querySelector('tbody a').focus()");
        jobs[0].step.does(|| fs::write(mount.join("file"), [1; 500]).unwrap());
        jobs[15].step.does(|| fs::write(mount.join("file"), [1; 100]).unwrap());
        drop(jobs.remove(0));
        let order = format!("{}.slice(0, 3)", texts("tbody .who a"));
        browser.settles_at(&order, json!(["job 1.0", "job 16.0", "job 17.0"]));
        assert_eq!(browser.eval("document.activeElement.text"), "job 17.0");
        assert_eq!(browser.eval(first), json!(["job 1.0", "510 B", "2"]));
        browser.settles_at(&texts("tr.ended :is(.who a, .state)"), json!(["job 1.0", "ended"]));
        browser.settles_at(&format!("{}[0]", texts("#bytes-by-job .key button")), "job 1 (ended)");
        screenshots(&mut browser, "page-jobs");

        let address = format!("{address}&job=301.0");
        opens_on(&mut browser, &address, ROWS, json!([["job 301.0", "-", "-"]]));
        assert_eq!(browser.errors(), [""; 0]);
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn long_mounts_are_told_apart_and_a_phone_shows_names_beside_figures() {
        let (parent, top) = (Cgroup::new(), Mount::tmpfs());
        let stem = top.join("projects/a-long-name-of-an-institute/and-of-one-of-its-groups");
        let mounts = ["run-1", "run-2"].map(|name| Mount::tmpfs_at(&stem.join(name)));
        let job = Job::new(&parent, 301, 0);
        let daemon = DaemonOptions::watching(&parent).patient().start();
        let mut browser = Browser::open(&url(&daemon, "?calls=write"));
        job.step.does(|| mounts.iter().for_each(|it| fs::write(it.join("file"), "12345").unwrap()));

        browser.settles_at(ROWS, json!([["job 301.0", "-", "5 B"], ["job 301.0", "-", "5 B"]]));
        let ends = format!(
            "{}.map(it => it.slice(-5)).filter(it => /run/.test(it))",
            texts("#mount option")
        );
        assert_eq!(browser.eval(&ends), json!(["run-1", "run-2"]));
        browser.settles_at(&is_legible("td.mount"), true);
        become_phone(&mut browser);
        screenshots(&mut browser, "page-phone");
        for figure in ["td:nth-child(5)", "td:last-child"] {
            let all = [figure, ".who", ".below"].map(is_legible).join(" && ");
            browser.settles_at(&all, true);
        }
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
