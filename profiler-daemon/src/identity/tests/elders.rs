//! What is older than the daemon.

use std::{
    ffi::OsStr,
    os::unix::{ffi::OsStrExt, fs::symlink},
};

use super::*;
use crate::identity::Elders;

impl Host {
    fn v2_cgroup(&self, path: &str, populated: u32, usage: u32) {
        self.write(
            &format!("cg{path}/cgroup.events"),
            &format!("populated {populated}\nfrozen 0\n"),
        );
        self.write(&format!("cg{path}/cpu.stat"), &format!("usage_usec {usage}\nuser_usec 0\n"));
    }

    fn elders(&self, watched: &[&str]) -> Elders {
        let watched: Vec<_> = watched.iter().map(|&it| it.into()).collect();
        Elders::find_under(self.root.path(), &watched, 100)
    }
}

fn among<'a>(elders: &Elders, paths: &[&'a str]) -> Vec<&'a str> {
    paths.iter().copied().filter(|path| elders.has_cgroup(path)).collect()
}

#[test]
fn a_v2_cgroup_is_an_elder_if_something_runs_or_ran_there() {
    let host = host();
    host.v2_cgroup("/runs", 1, 0);
    host.v2_cgroup("/ran", 0, 25);
    host.v2_cgroup("/ran/unused", 0, 0);
    let elders = host.elders(&[]);
    host.v2_cgroup("/later", 1, 25);
    let paths = ["/", "/runs", "/ran", "/ran/unused", "/later"];
    assert_eq!(among(&elders, &paths), ["/", "/runs", "/ran"]);
}

#[test]
fn a_v1_cgroup_is_an_elder_by_tasks_below_it_or_by_its_usage() {
    let host = host();
    host.write(
        "proc/self/mountinfo",
        "1 0 0:1 / /f rw - cgroup none rw,freezer\n2 0 0:2 / /c rw - cgroup none rw,cpuacct\n",
    );
    host.write("proc/self/cgroup", "2:cpuacct:/\n1:freezer:/\n");
    for (file, content) in [
        ("f/release_agent", ""),
        ("f/job/tasks", ""),
        ("f/job/step/tasks", "10\n"),
        ("f/ran/tasks", ""),
        ("f/unused/tasks", ""),
        ("c/release_agent", ""),
        ("c/ran/cpuacct.usage", "25\n"),
        ("c/unused/cpuacct.usage", "0\n"),
    ] {
        host.write(file, content);
    }
    let paths = ["/job", "/job/step", "/ran", "/unused"];
    assert_eq!(among(&host.elders(&[]), &paths), ["/job", "/job/step", "/ran"]);
}

#[test]
fn only_what_is_watched_makes_elders() {
    let host = host();
    for path in ["/job/step/task", "/job/other", "/elsewhere"] {
        host.v2_cgroup(path, 1, 25);
    }
    let paths = ["/job", "/job/step", "/job/step/task", "/job/other", "/elsewhere", "/absent"];
    assert_eq!(among(&host.elders(&["/job/step/", "/absent"]), &paths), paths[..3]);
}

#[test]
fn an_elder_goes_by_its_workloads_label_however_odd_its_path() {
    let mut host = host();
    let mut seen = task(0, "/a/a");
    let mut folder = host.place("cg");
    for directory in &mut seen.cgroups[0].directories {
        directory.name = vec![0xff; 200];
        folder.push(OsStr::from_bytes(&directory.name));
    }
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("cgroup.events"), "populated 1\n").unwrap();
    assert!(host.elders(&[]).has_cgroup(&host.at_once(seen).cgroup));
}

#[test]
fn an_elder_that_is_gone_counts_until_it_is_forgotten_or_made_anew() {
    let (host, paths) = (host(), ["/stays", "/gone", "/anew"]);
    paths.iter().for_each(|path| host.v2_cgroup(path, 1, 25));
    let mut elders = host.elders(&[]);
    // Moved away, because an ordinary filesystem would reuse the inode.
    fs::rename(host.place("cg/anew"), host.place("former")).unwrap();
    host.v2_cgroup("/anew", 1, 25);
    fs::remove_dir_all(host.place("cg/gone")).unwrap();
    assert_eq!(among(&elders, &paths), ["/stays", "/gone"]);
    elders.forget_ended();
    assert_eq!(among(&elders, &paths), ["/stays", "/gone"]);
    elders.forget_ended();
    assert_eq!(among(&elders, &paths), ["/stays"]);
}

#[test]
fn past_the_bound_every_cgroup_is_an_elder() {
    let host = host();
    (0..100).for_each(|number| host.v2_cgroup(&format!("/{number}"), 0, 0));
    assert!(!host.elders(&[]).has_cgroup("/any"));
    host.v2_cgroup("/0/more", 0, 0);
    assert!(host.elders(&[]).has_cgroup("/any"));
}

#[test]
fn a_namespace_is_an_elder_until_it_is_found_empty() {
    let host = host();
    symlink("mnt:[8]", host.place("proc/50/ns/mnt")).unwrap();
    symlink("mnt:[9]", host.place("proc/51/ns/mnt")).unwrap();
    let mut elders = host.elders(&[]);
    symlink("mnt:[10]", host.place("proc/52/ns/mnt")).unwrap();
    fs::remove_dir_all(host.place("proc/51")).unwrap();
    assert_eq!([8, 9, 10].map(|it| elders.has_namespace(it)), [true, true, false]);
    (0..2).for_each(|_| elders.forget_ended());
    assert_eq!([8, 9, 10].map(|it| elders.has_namespace(it)), [true, false, false]);
}
