//! The life of the installed service. It is one test, since a node has one `iolens.service`.

use std::fs;
use std::path::Path;

use super::package;
use crate::harness::{
    Images, Metrics, Mount, Podman, Report, Run, User, command, http, in_guest, only_hooks,
    wait_for, write,
};

const CONFIG: &str = "/etc/iolens/iolens.toml";
const WANTED: &str = "/etc/systemd/system/multi-user.target.wants/iolens.service";

#[test]
#[ignore = "needs root: cargo xtask test"]
fn the_service_installs_names_containers_reloads_returns_and_uninstalls() {
    assert!(in_guest(), "packages are installed only in guests");
    // Before the package adds its own account to the same files.
    let user = User::ordinary();
    let _journal = JournalOnFailure;

    the_deb_starts_a_hardened_service();
    containers_are_named_on_a_new_mount(user);
    the_history_and_a_users_run_work_under_the_hardening(user);
    a_reload_keeps_the_process_and_its_counts();
    a_killed_service_returns();
    a_reload_finds_the_socket_wherever_it_is();
    the_site_server_runs_as_its_own_account();
    a_bad_configuration_fails_once_and_shows();
    the_deb_leaves_nothing();
}

fn the_deb_starts_a_hardened_service() {
    // A container image forbids packages to start services.
    let _ = fs::remove_file("/usr/sbin/policy-rc.d");
    // The guest sees the host's files, and the host may have run a daemon.
    let _ = fs::remove_dir_all("/var/lib/iolens");

    dpkg("--install", &package(".deb"));

    assert_eq!(show("ActiveState"), "active");
    assert!(Path::new(WANTED).exists());
    // Capabilities 2, 19, 38 and 39.
    let four = |status: &String| {
        status.contains("CapPrm:\t000000c000080004") && !status.contains("Uid:\t0")
    };
    let threads = crate::harness::threads(show("MainPID"), "status");
    assert!(threads.len() > 3 && threads.iter().all(four), "{threads:?}");
    assert!(metrics().with("mode", "fentry").count("iolens_hook_attached") > 0);
    assert_eq!(journal("warning"), "");
    // The status is 1 for a score above 4.0.
    let report = command("systemd-analyze", &["security", "--threshold=40", "iolens"]).succeeds();
    assert!(report.contains("Overall exposure level"), "{report}");
}

fn the_site_server_runs_as_its_own_account() {
    let systemctl = |words: &[&str]| command("systemctl", words).arg("iolens-site").succeeds();
    assert_eq!(systemctl(&["show", "--value", "-p", "ActiveState"]).trim(), "inactive");
    fs::write("/etc/iolens/site.toml", "dataset.folder = 'parquet'").unwrap();
    systemctl(&["start"]);
    http::get(([127, 0, 0, 1], 9479).into(), "/-/ready").unwrap();
    let files = ["-c", "%U %a", "/var/lib/iolens-site/site.db", "/var/lib/iolens-site/parquet"];
    assert_eq!(command("stat", &files).succeeds(), "iolens-site 600\niolens-site 750\n");
    command("systemd-analyze", &["security", "--threshold=20", "iolens-site"]).succeeds();
    systemctl(&["stop"]);
}

fn a_bad_configuration_fails_once_and_shows() {
    for (unit, file) in [("iolens", CONFIG), ("iolens-site", "/etc/iolens/site.toml")] {
        let good = fs::read(file).unwrap();
        fs::write(file, "intervall = 1").unwrap();
        assert!(!command("systemctl", &["restart", unit]).output().unwrap().status.success());
        let failed = command("systemctl", &["--failed", "--plain"]).succeeds();
        assert!(failed.contains(&format!("{unit}.service")), "{failed}");
        fs::write(file, good).unwrap();
        command("systemctl", &["restart", unit]).succeeds();
    }
}

fn containers_are_named_on_a_new_mount(user: User) {
    // At the default second, an emulated node may give up on a name.
    reload("interval = '2s'", "reloaded the configuration");
    let (mount, images, image) = (Mount::tmpfs(), Images::new(), "localhost/packaged:1");
    let bind = format!("{}:/data", mount.display());
    let podman = Podman::with_image(User::ROOT, &images, image);
    let inside = write(300, "/data");
    let line = format!("{} --name=boxed -v {bind} {image} sh -c '{inside}'", podman.run());
    User::ROOT.command("sh", &["-ec", &line]).succeeds();
    command("systemd-run", &["--quiet", "--scope", "--uid", user.name])
        .args([&format!("--slice=user-{}.slice", user.uid), "ch-run", "-b", &bind])
        .arg(images.folder("ocean"))
        .args(["--", "/bin/sh", "-ec", &write(40, "/data")])
        .succeeds();

    let all = wait_for("both containers' bytes", || {
        let all = metrics();
        let writes = all.on(&mount).writes();
        let bytes = |name| writes.with("container", name).count("iolens_bytes_total");
        match [bytes("boxed"), bytes("ocean")] {
            [300, 40] => Ok(all),
            seen => Err(format!("{seen:?} among {:?}", writes.values("container"))),
        }
    });
    assert_eq!(all.with("container", "boxed").values("image"), [image.to_owned()].into());
    assert_eq!(all.with("container", "ocean").values("user"), [user.name.to_owned()].into());
    let hist = user.command("iolens", &["hist", "--container", "boxed"]).succeeds();
    assert!(hist.contains(mount.to_str().unwrap()), "{hist}");
}

fn the_history_and_a_users_run_work_under_the_hardening(user: User) {
    let mount = Mount::tmpfs();
    let script = format!("{}; iolens mark end", write(5000, &*mount));
    user.command("iolens", &["run", "sh", "-ec", &script]).succeeds();

    let report = Report::from(&mut user.command("iolens", &["report", "run.iolens"]));
    assert_eq!(report.moved("", &mount, "write").1, 5000);
    assert!(report.phase("")["peak_descriptors"].as_u64() >= Some(6), "{}", report.phase(""));
    assert_eq!(
        user.command("iolens", &["jobs", "-j", "ocean,boxed", "-o", "jobid"]).succeeds(),
        "JOBID\nocean\n"
    );
    assert!(Path::new("/var/lib/iolens/history.db").exists() && journal("warning").is_empty());
}

fn a_reload_keeps_the_process_and_its_counts() {
    let (pid, boxed) = (show("MainPID"), || metrics().with("container", "boxed").writes());
    let before = boxed().calls_and_bytes();

    reload_fails(CONFIG, "interval = 'often'", "line 1");
    reload_fails(CONFIG, "web.token_file = '/no/such/token'", "/no/such/token");
    // Fewer hooks also make the next start quick.
    reload(&only_hooks(&["read_write"]), "restart to apply hooks.disabled");

    assert_eq!((show("MainPID"), boxed().calls_and_bytes()), (pid, before));
}

/// Both the file that names the socket and the file's own name are known only to the daemon.
fn a_reload_finds_the_socket_wherever_it_is() {
    const OTHER: &str = "/etc/other-iolens.toml";
    const DROP_INS: &str = "/run/systemd/system/iolens.service.d";
    let good = format!("socket = '/var/lib/iolens/moved.sock'\n{}", only_hooks(&["read_write"]));
    fs::write(OTHER, &good).unwrap();
    fs::create_dir_all(DROP_INS).unwrap();
    let start = format!("[Service]\nExecStart=\nExecStart=/usr/bin/iolens daemon --config {OTHER}");
    fs::write(format!("{DROP_INS}/flags.conf"), start).unwrap();
    systemctl(&["daemon-reload"]);
    systemctl(&["restart", "iolens"]);
    assert!(!Path::new("/run/iolens/iolens.sock").exists());

    reload_fails(OTHER, "socket = [", OTHER);
    fs::write(OTHER, good).unwrap();
    systemctl(&["reload", "iolens"]);

    fs::remove_dir_all(DROP_INS).unwrap();
    systemctl(&["daemon-reload"]);
}

fn a_killed_service_returns() {
    let pid = show("MainPID");
    assert_ne!(pid, "0");
    command("kill", &["-9", &pid]).succeeds();

    wait_for("the service to return", || match [show("NRestarts"), show("ActiveState")] {
        seen if seen == ["1", "active"] => Ok(()),
        seen => Err(format!("{seen:?}")),
    });
    assert!(metrics().count("iolens_hook_attached") > 0);
}

fn the_deb_leaves_nothing() {
    let (pid, listed) = (show("MainPID"), dpkg("--listfiles", "iolens"));

    dpkg("--purge", "iolens");

    let (process, files) = (format!("/proc/{pid}"), listed.lines());
    let made = [WANTED, "/run/iolens", "/var/lib/iolens", &process];
    for path in files.filter(|path| path.contains("iolens")).chain(made) {
        assert!(fs::symlink_metadata(path).is_err(), "{path} is left");
    }
    assert_eq!(show("LoadState"), "not-found");
}

fn dpkg(action: &str, package: &str) -> String {
    // The trigger of man-db would index every page that the host has.
    command("dpkg", &["--no-triggers", action, package]).succeeds()
}

fn systemctl(args: &[&str]) -> String {
    command("systemctl", args).succeeds()
}

fn show(property: &str) -> String {
    systemctl(&["show", "--value", "--property", property, "iolens"]).trim().into()
}

fn reload(toml: &str, outcome: &str) {
    fs::write(CONFIG, toml).unwrap();
    systemctl(&["reload", "iolens"]);
    wait_for(outcome, || match show("StatusText") {
        status if status.contains(outcome) => Ok(()),
        status => Err(status),
    });
}

fn reload_fails(file: &str, toml: &str, cause: &str) {
    let pid = show("MainPID");
    fs::write(file, toml).unwrap();

    command("systemctl", &["reload", "iolens"]).fails();

    assert_eq!([show("ActiveState"), show("MainPID")], ["active", &pid]);
    wait_for(cause, || match show("StatusText") {
        status if status.contains("nothing changed") && status.contains(cause) => Ok(()),
        status => Err(status),
    });
    // Once from the daemon, and once from the command.
    assert_eq!(journal("err").matches(cause).count(), 2, "{}", journal("info"));
}

fn metrics() -> Metrics {
    Metrics::parse(&http::get(([127, 0, 0, 1], 9478).into(), "/metrics").unwrap())
}

/// The service's lines of this priority or worse.
fn journal(priority: &str) -> String {
    command("journalctl", &["--sync"]).succeeds();
    command("journalctl", &["--quiet", "--unit=iolens", "--priority", priority]).succeeds()
}

struct JournalOnFailure;

impl Drop for JournalOnFailure {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The service's journal:\n{}", journal("debug"));
        }
    }
}
