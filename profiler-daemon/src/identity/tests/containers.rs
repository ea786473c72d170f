//! Names that come from mount namespaces and from runtimes' records.

use std::os::unix::fs::symlink;

use super::*;
use crate::{identity::mountinfo, sighting::NamespaceSighting};

const DOCKER: &str = r#"{"Name":"/db","Config":{"Image":"postgres:16"}}"#;

fn inside(serial: u64, inode: u32, root: &str, environment: &str) -> OriginSighting {
    let environment = format!("{}\0", environment.replace('\n', "\0")).into();
    let namespace =
        NamespaceSighting { serial, inode, pid: 50, root: Some(root.into()), environment };
    OriginSighting { namespace: Some(namespace), ..task(0, "/slurm/uid_0/job_7/step_0/task_0") }
}

fn podman_list(host: &Host, id: &str, name: &str) {
    let list = serde_json::json!([{"id": id, "names": [name], "metadata": r#"{"image-name":"localhost/bb:1"}"#}]);
    host.write(
        "var/lib/containers/storage/overlay-containers/volatile-containers.json",
        &list.to_string(),
    );
}

#[test]
fn recorded_containers_get_their_names() {
    for (sample, expected) in [
        (include_str!("samples/apptainer-sif-in-slurm.txt"), ["apptainer", "busybox.sif"]),
        (include_str!("samples/apptainer-sandbox-user.txt"), ["apptainer", "busybox"]),
        (include_str!("samples/charliecloud-dir.txt"), ["charliecloud", "busybox"]),
        (include_str!("samples/charliecloud-squashfs.txt"), ["charliecloud", "busybox.sqfs"]),
        (include_str!("samples/podman-cgroups-disabled-in-slurm.txt"), ["podman", "web"]),
        (include_str!("samples/podman-systemd.txt"), ["podman", "web"]),
    ] {
        let part =
            |name: &str| sample.split("## ").find_map(|it| it.strip_prefix(name)).unwrap().trim();
        let mut host = host();
        host.write("proc/50/mountinfo", part("mountinfo\n"));
        host.write("proc/50/status", "PPid:\t49\n");
        symlink("mnt:[9]", host.place("proc/50/ns/mnt")).unwrap();
        let parent = part("ancestors").lines().nth(2).unwrap().split_once(": ").unwrap().1;
        host.write("proc/49/cmdline", &parent.replace(' ', "\0"));
        if let Some((_, rest)) = parent.split_once(" -c ") {
            podman_list(&host, &rest[..64], "web");
        }
        let root = mountinfo::parse(part("mountinfo\n").as_bytes()).remove(0).root;
        let mut seen =
            inside(1, 9, root.to_str().unwrap(), &part("environ").replace("HOSTNAME", "X"));
        seen.cgroups = vec![path(0, part("cgroup\n0::"))];
        // A task that has become the owner's, so that naming need not wait for one.
        host.workloads.begin(OriginSighting { uid: 2001, namespace: None, ..seen.clone() });
        let it = host.name(seen).workload;
        assert_eq!([it.runtime, it.container], expected);
    }
}

#[test]
fn ranks_of_one_image_are_one_workload_and_other_images_are_not() {
    let mut host = host();
    for (serial, (root, environment, expected)) in (1..).zip([
        ("/", "APPTAINER_CONTAINER=/a/x.sif", "x.sif"),
        ("/", "APPTAINER_CONTAINER=/b/x.sif", "/b/x.sif"),
        ("/", "APPTAINER_CONTAINER=/a/x.sif", "x.sif"),
        ("/", "SLURM_JOB_ID=9\nSHIFTER_IMAGE=1", ""),
        ("/", "SHIFTER_IMAGEREQUEST=ubuntu:22.04", "ubuntu:22.04"),
        ("/enroot/pyxis_7_torch", "", "torch"),
    ]) {
        let it = host.at_once(inside(serial, 9, root, environment));
        assert_eq!([it.container, it.job_id], [expected, "7"]);
    }
}

#[test]
fn a_namespace_keeps_its_container_and_its_inode_passes_nothing_on() {
    let mut host = host();
    host.write("cg/slurm/uid_0/job_7/step_0/cgroup.procs", "");
    symlink("mnt:[9]", host.place("proc/50/ns/mnt")).unwrap();
    let first = host.name(inside(1, 9, "/", "APPTAINER_CONTAINER=/x.sif"));
    assert!(host.workloads.survey()(&first.anchor));
    assert_eq!(host.at_once(inside(1, 9, "/", "")).container, "x.sif");
    let second = host.name(inside(2, 9, "/", ""));
    assert_eq!(second.workload.container, "");
    assert_eq!([&first.anchor, &second.anchor].map(host.workloads.survey()), [false, true]);
    fs::remove_dir_all(host.place("cg/slurm")).unwrap();
    assert!(!host.workloads.survey()(&second.anchor));
}

#[test]
fn an_unnamed_podman_container_that_has_ended_goes_by_its_image() {
    let mut host = host();
    podman_list(&host, &"a".repeat(64), "eager_turing");
    let it = host.name(inside(1, 9, "/", "container=podman\nHOSTNAME=aaaaaaaaaaaa")).workload;
    assert_eq!([it.container, it.image], ["bb:1", "localhost/bb:1"]);
}

#[test]
fn a_pod_is_named_from_containerds_record() {
    let (mut host, id) = (host(), "a".repeat(64));
    let json = r#"{"annotations":{"io.kubernetes.cri.container-name":"c",
        "io.kubernetes.cri.sandbox-name":"p","io.kubernetes.cri.sandbox-namespace":"n"}}"#;
    host.write(
        &format!("run/containerd/io.containerd.runtime.v2.task/k8s.io/{id}/config.json"),
        json,
    );
    let it = host.name(task(0, &format!("/kubepods/pod{}/{id}", "b".repeat(32)))).workload;
    assert_eq!([it.container, it.pod, it.namespace], ["c", "p", "n"]);
}

#[test]
fn a_pod_is_named_from_crios_record() {
    let (mut host, id) = (host(), "a".repeat(64));
    let json = r#"{"annotations":{"io.kubernetes.container.name":"c","io.kubernetes.pod.name":"p",
        "io.kubernetes.pod.namespace":"n","io.kubernetes.cri-o.ImageName":"quay.io/i:1"}}"#;
    host.write(
        &format!("run/containers/storage/overlay-containers/{id}/userdata/config.json"),
        json,
    );
    let pod = format!("/kubepods.slice/kubepods-pod{}.slice", "b".repeat(32));
    let it = host.name(task(0, &format!("{pod}/crio-{id}.scope"))).workload;
    assert_eq!(
        [it.runtime, it.container, it.image, it.pod, it.namespace],
        ["crio", "c", "quay.io/i:1", "p", "n"]
    );
}

#[test]
fn a_bad_record_or_anothers_costs_only_the_name() {
    let mut host = host();
    let record =
        |digit: &str| format!("var/lib/docker/containers/{}/config.v2.json", digit.repeat(64));
    let cgroup = |digit: &str| format!("/docker/{}", digit.repeat(64));
    host.write(&record("0"), DOCKER);
    nix::unistd::mkfifo(&host.place(&record("1")), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let outside = tempfile::NamedTempFile::new().unwrap();
    fs::write(&outside, DOCKER).unwrap();
    symlink(&outside, host.place(&record("2"))).unwrap();
    host.write(&record("3"), &(DOCKER.to_owned() + &" ".repeat(5 << 20)));
    host.write(&record("4"), "{[\0");

    assert_eq!(host.name(task(0, &cgroup("0"))).workload.container, "db");
    for digit in ["1", "2", "3", "4"] {
        assert_eq!(host.name(task(0, &cgroup(digit))).workload.container, digit.repeat(12));
    }
    let borrowed = task(54321, &format!("/own=54321{}", cgroup("0")));
    assert_eq!(host.name(borrowed).workload.container, "0".repeat(12));
    // A record that comes late does not split the container in two.
    host.write(&record("4"), DOCKER);
    assert_eq!(host.name(task(0, &cgroup("4"))).workload.container, "4".repeat(12));
}
