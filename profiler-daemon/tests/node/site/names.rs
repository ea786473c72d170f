//! A job goes by the names that its user knows, wherever its records are.

mod on_host {
    use serde_json::json;

    use crate::harness::{
        Browser, IOLENS, Mount, Report, Run, Server, command, public_iolens, scratch,
    };
    use crate::site::{Node, open_to_all, write};

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn arrays_components_steps_and_attempts_are_exact_on_the_node_and_at_the_server() {
        let (state, mount) = (scratch(), Mount::tmpfs());
        let server = Server::start(state.path(), "");
        let node = Node::new(&server, "n1");
        open_to_all(&mount);
        let write = |bytes| write(bytes, &mount);
        let array =
            "JOB_NAME=train JOB_ACCOUNT=lab JOB_PARTITION=gpu CLUSTER_NAME=Alps ARRAY_JOB_ID=10";
        for (id, task, bytes) in [("11", 1, 100), ("12", 2, 9_000_000), ("10", 3, 300)] {
            node.run(
                id,
                &format!("{array} ARRAY_TASK_ID={task}"),
                &[("batch", &write(bytes)), ("0", &write(7))],
            );
        }
        let het = "JOB_ID=20 JOB_NAME=couple HET_SIZE=2 JOB_ID_HET_GROUP_0=20";
        node.run("20", het, &[("batch", &write(2000))]);
        node.run("21", het, &[("0", &write(21))]);
        node.run("s5K2MRT4W9H7C0", "JOB_ID=30 JOB_NAME=short", &[("batch", &write(30))]);
        node.run("40", "JOB_NAME=again", &[("batch", &write(41))]);
        node.daemon.jobs(&[]);
        node.run("40", "JOB_NAME=again RESTART_COUNT=1", &[("batch", &write(42))]);

        let columns = "jobid,jobname,attempt,state,writebytes";
        let expected = [
            "10_1|train|1|finished|107",
            "10_2|train|1|finished|9000007",
            "10_3|train|1|finished|307",
            "20+0|couple|1|finished|2000",
            "20+1|couple|1|finished|21",
            "30|short|1|finished|30",
            "40|again|1|finished|41",
            "40|again|2|finished|42",
        ];
        server.lists(&["-o", columns, "--sort", "jobid"], &expected);
        let local =
            node.daemon.client(&["jobs", "-nP", "-o", columns, "--sort", "jobid"]).succeeds();
        assert_eq!(Vec::from_iter(local.lines()), expected);
        server.lists(&["-j", "10_1", "-o", "account,partition,cluster"], &["lab|gpu|alps"]);
        for (name, bytes) in [
            ("10", 9_000_421),
            ("train", 9_000_421),
            ("10_3", 307),
            ("10_2.0", 7),
            ("20", 2021),
            ("20+1", 21),
            ("30", 30),
            ("40", 42),
        ] {
            for mut report in
                [server.client(&["report", name]), node.daemon.client(&["report", name])]
            {
                assert_eq!(
                    Report::from(&mut report).moved("*", &mount, "write").1,
                    bytes,
                    "{name}"
                );
            }
        }
        let outliers = &Report::from(&mut server.client(&["report", "10"])).0["outliers"];
        assert_eq!([&outliers[0]["job_id"], &outliers[0]["figure"]], ["10_2", "write_bytes"]);
        the_portal_leads_from_the_list_to_a_task(&server);
    }

    fn the_portal_leads_from_the_list_to_a_task(server: &Server) {
        const LISTED: &str = "[...document.querySelectorAll('#jobs tbody td:first-child')].map(it => it.innerText.trim()).join()";
        let click = |text: &str| {
            format!(
                "[...document.querySelectorAll('a, button')].find(it => it.innerText == '{text}').click()"
            )
        };
        let mut browser = Browser::open(server.client(&["login"]).succeeds().trim());
        browser.settles_at("document.querySelectorAll('#jobs tbody tr').length", 8);
        browser.eval("document.querySelector('[name=q]').value = 'TRA gpu'; document.querySelector('#search').requestSubmit()");
        browser.settles_at("document.querySelectorAll('#jobs tbody tr').length", 3);
        server.lists(&["-j", "10_2", "-o", "finding"], &["-"]);
        browser.eval(&click("Written"));
        browser.settles_at(LISTED, "10_2,10_3,10_1");
        browser.screenshot("portal-list");

        browser.eval("for (const box of [...document.querySelectorAll('#jobs input')].slice(0, 2)) box.click()");
        browser.eval(&click("Compare the ticked jobs"));
        browser.settles_at("location.pathname + ['10_2', '10_3'].every(it => document.body.innerText.includes(it))", "/comparetrue");

        browser.go(server.client(&["report", "train", "--link"]).succeeds().trim());
        assert_eq!(browser.eval("document.querySelector('h1').innerText"), "array 10 (train)");
        browser.screenshot("portal-array");
        browser.eval("document.querySelector('#outliers tbody a').click()");
        browser.settles_at("document.querySelector('h1').innerText", "job 10_2 (train)");
        browser.settles_at("document.querySelectorAll('.charts svg').length > 0", true);
        let statuses = "Promise.all([...document.querySelectorAll('#downloads a')].reduce((all, it) => \
            [...all, Promise.resolve(all.at(-1)).then(() => fetch(it.href)).then(it => it.status)], []))";
        assert_eq!(browser.eval(statuses), json!([200; 9].to_vec()));
        assert_eq!(browser.errors(), [""; 0]);
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_mark_on_one_node_holds_on_another_whose_clock_is_wrong_and_the_page_follows_the_running_job()
     {
        let (state, mount, public) = (scratch(), Mount::tmpfs(), scratch());
        let server = Server::start(state.path(), "");
        let mut ahead =
            command("env", &["DONT_FAKE_MONOTONIC=1", "FAKETIME=+1h", FAKETIME, IOLENS]);
        let [first, second] =
            [Node::new(&server, "n1"), Node::started_as(&server, "n2", &mut ahead)];
        open_to_all(&mount);
        let iolens = public_iolens(public.path());
        let lasting = [&first, &second].map(|it| it.jobs.child("job_7"));
        let step = |node: &Node, at: usize, name: &str, line: &str| {
            let script = format!(
                "export IOLENS_SOCKET={}; exec {} sh -ec '{line}'",
                node.daemon.socket().display(),
                crate::harness::as_user(crate::site::OWNER)
            );
            lasting[at].child(name).run("/".as_ref(), &script)
        };
        let phase = |name: &str, number: u32, bytes| {
            step(&first, 0, "step_batch", &format!("{} mark {name}", iolens.display()));
            step(&first, 0, &format!("step_{number}"), &write(bytes, &mount));
            step(&second, 1, &format!("step_{number}"), &write(10 * bytes, &mount));
        };
        phase("load", 0, 100);
        server.lists(&["-o", "jobid,state,writebytes"], &["7|running|1100"]);
        let mut browser = Browser::open(server.client(&["login"]).succeeds().trim());
        browser.go(server.client(&["report", "7", "--link"]).succeeds().trim());
        assert_eq!(
            browser.eval("document.querySelector('#fresh').innerText.split(',')[0]"),
            "Running"
        );
        phase("solve", 1, 2000);
        drop(lasting);

        server.lists(&["-o", "jobid,state,writebytes"], &["7|finished|23100"]);
        let report = Report::from(&mut server.client(&["report", "7"]));
        assert_eq!(["load", "solve"].map(|it| report.moved(it, &mount, "write").1), [1100, 22_000]);
        assert!(
            report.0["total"]["seconds"].as_f64() < Some(600.0),
            "{}",
            report.0["total"]["seconds"]
        );
        browser.settles_at("!document.querySelector('#fresh') && document.querySelector('#phases').innerText.includes('solve')", true);
    }

    const FAKETIME: &str = "LD_PRELOAD=/usr/lib/x86_64-linux-gnu/faketime/libfaketimeMT.so.1";
}
