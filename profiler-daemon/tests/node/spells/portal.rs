//! From a slow spell to its culprit's report, in a browser.

mod on_host {
    use std::os::unix::process::CommandExt;
    use std::time::SystemTime;

    use profiler_records::{
        blame::testing::hog_victim_and_bystander,
        profile::clock,
        record::{micros, testing::START},
    };
    use serde_json::json;

    use crate::harness::{Browser, Run, Server, command, public_iolens, scratch};
    use crate::{munged::Munged, pki::Pki};

    const VICTIM: u32 = 1000;

    fn click(browser: &mut Browser, selector: &str, heading: &str) {
        browser.settles_at(&format!("!!document.querySelector('{selector}')"), true);
        browser.eval(&format!("document.querySelector('{selector}').click()"));
        browser.settles_at(
            &format!("document.querySelector('h1').innerText.startsWith('{heading}')"),
            true,
        );
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn an_operator_goes_from_a_spell_to_the_culprits_report_and_a_user_reaches_none_of_it() {
        let (state, pki, public) = (scratch(), Pki::new(), scratch());
        let _munged = Munged::start(&pki);
        let server =
            Server::start(state.path(), &format!("munge_socket = {:?}", pki.path("munge")));
        let ahead_us = START + 130_000_000 - micros(SystemTime::now());
        for mut record in hog_victim_and_bystander() {
            clock::correct(&mut record, ahead_us);
            server.send(&record);
        }
        server.lists(&["-j", "1", "-o", "finding"], &["slow_filesystem"]);

        let mut browser = Browser::open(server.client(&["login"]).succeeds().trim());
        click(&mut browser, "#site a[href$=filesystems]", "Filesystems");
        browser.screenshot("portal-filesystems");
        click(&mut browser, "#filesystems tbody a", "/scratch");
        click(&mut browser, "#search a", "/scratch");
        let charts = "[...document.querySelectorAll('figure h3, .band .odd')].map(it => it.title || it.innerText)";
        browser.settles_at(charts, json!(["slow", "Latency", "Bandwidth", "Calls", "Hung calls"]));
        browser.screenshot("portal-filesystem");
        let filesystem = browser.eval("location.href");
        click(&mut browser, "#slow-spells tbody a", "/scratch");
        let names = "['suspects', 'victims'].map(id => [...document.querySelectorAll(`#${id} tbody a`)].map(it => it.innerText))";
        browser.settles_at(names, json!([["job 2"], ["job 1"]]));
        browser.screenshot("portal-spell");
        let spell = browser.eval("location.href");
        click(&mut browser, "#suspects tbody a", "job 2");
        let culprit = browser.eval("location.href");
        click(&mut browser, "#site a[href$=rankings]", "By user");
        browser.screenshot("portal-rankings");
        assert_eq!(browser.errors(), [""; 0]);

        let mut login = command(
            public_iolens(public.path()),
            &["login", "--from", &server.url(), "--munge-socket"],
        );
        browser.go(login.arg(pki.path("munge")).uid(VICTIM).succeeds().trim());
        browser.settles_at("document.querySelector('h1').innerText", "Your jobs");
        assert_eq!(
            browser.eval("document.querySelector('#site a[href$=filesystems]')"),
            json!(null)
        );
        browser.go(&format!("{}/jobs/1", server.url()));
        let text = browser.eval("document.body.innerText").to_string();
        assert!(text.contains("not this job's doing") && !text.contains("hog"), "{text}");
        browser.screenshot("portal-victim");
        for (page, heading) in
            [(filesystem, "Forbidden"), (spell, "Forbidden"), (culprit, "Not Found")]
        {
            browser.go(page.as_str().unwrap());
            browser.settles_at(
                "[document.querySelector('h1').innerText, /hog/.test(document.body.innerText)]",
                json!([heading, false]),
            );
        }
    }
}
