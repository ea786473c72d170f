//! The packages' contents, unpacked outside the checkout.

use std::path::Path;
use std::{env, fs};

use tempfile::TempDir;

use super::package;
use crate::harness::{Cgroup, DaemonOptions, Mount, Run, command, iolens, scratch, write};

fn tarball() -> TempDir {
    let folder = scratch();
    command("tar", &["--strip-components=1", "-xf", &package(".tar.gz")])
        .current_dir(&folder)
        .succeeds();
    folder
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn the_tarball_counts_and_names_a_writer_on_this_glibc_and_on_2_28() {
    let (folder, libraries) = (tarball(), env::var("IOLENS_OLD_GLIBC").unwrap());
    let (program, old) = (folder.path().join("bin/iolens"), libraries.split(':').next().unwrap());
    let mut on_old_glibc =
        command(Path::new(old).join("ld-2.28.so"), &["--library-path", &libraries]);
    on_old_glibc.arg(&program);

    for (mut launch, is_old) in [(command(&program, &[]), false), (on_old_glibc, true)] {
        let (cgroup, mount) = (Cgroup::new(), Mount::tmpfs());
        let job = cgroup.child("7-of-65534");
        let rule =
            "workloads.rules = [{ name = 'site', pattern = '.*/(?<job_id>.)-of-(?<uid>.+)' }]";
        let options = DaemonOptions::watching(&cgroup).config(rule).patient();
        let daemon = options.start_as(launch.current_dir(&folder).env_clear());

        job.run(&mount, &write(1234, "."));

        daemon.writers(&mount, &[1234]).assert(1234, &[("job_id", "7"), ("user", "nobody")]);
        // That glibc has no name service built in.
        let maps = fs::read_to_string(format!("/proc/{}/maps", daemon.process.pid())).unwrap();
        assert_eq!(maps.contains("libc-2.28.so") && maps.contains("libnss_files-2.28"), is_old);
    }
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn every_command_has_a_man_page_and_completions() {
    let folder = tarball();
    let share = folder.path().join("share");
    let help = iolens(&["--help"]).succeeds();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next());
    let commands: Vec<_> = names.filter(|name| *name != "help").collect();
    assert!(commands.contains(&"daemon"), "{help}");

    let complete = r#". bash-completion/completions/iolens
        COMP_WORDS=(iolens "$@"); COMP_CWORD=$#; _iolens iolens "${!#}" ""; echo "${COMPREPLY[@]}""#;
    let bash = |words: &[&str]| {
        command("bash", &["-c", complete, "bash"]).args(words).current_dir(&share).succeeds()
    };
    let read = |file| fs::read_to_string(share.join(file)).unwrap();
    for name in commands {
        let page = share.join(format!("man/man1/iolens-{name}.1.gz"));
        assert!(command("zcat", &[]).arg(page).succeeds().contains(r"\-\-log"), "{name}");
        assert!(bash(&[name]).split_whitespace().any(|word| word == name), "{name}");
        assert!(read("zsh/site-functions/_iolens").contains(&format!("'{name}:")), "{name}");
        assert!(read("fish/vendor_completions.d/iolens.fish").contains(&format!("-a \"{name}\"")));
    }
    assert_eq!(bash(&["daemon", "--att"]), "--attach\n");
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn all_three_hold_one_binary_all_examples_and_the_notices() {
    let (tar, deb, rpm) = (tarball(), scratch(), scratch());
    command("dpkg-deb", &["--extract", &package(".deb")]).arg(deb.path()).succeeds();
    // This checks the digests too.
    command("rpm", &["--install", "--nodeps", "--noscripts", &package(".rpm"), "--root"])
        .arg(rpm.path())
        .succeeds();

    let deploy = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy");
    for prefix in [tar.path().into(), deb.path().join("usr"), rpm.path().join("usr")] {
        command("cmp", &[]).args([&prefix, tar.path()].map(|it| it.join("bin/iolens"))).succeeds();
        let doc = prefix.join("share/doc/iolens");
        command("diff", &["--recursive", deploy]).arg(doc.join("examples")).succeeds();
        let notices = fs::read_to_string(doc.join("copyright")).unwrap();
        for words in ["  btf-rs 1.", "LESSER GENERAL PUBLIC", "  ring 0.", "  aya-ebpf 0."] {
            assert!(notices.contains(words), "{words}");
        }
        assert!(!notices.contains("proptest"));
    }
    let unit = fs::read_to_string(tar.path().join("lib/systemd/system/iolens.service")).unwrap();
    assert!(unit.contains("\nExecStart=/usr/local/bin/iolens daemon\n"));
}
