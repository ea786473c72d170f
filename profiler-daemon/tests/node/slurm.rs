//! Real Slurm runs real containers, and every byte appears under its job, step, container and host mount.

mod mpi;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::thread;

use crate::harness::{
    Daemon, DaemonOptions, Images, Mount, Podman, Report, Run, Slurm, User, apptainer, iolens,
    public_iolens, scratch, wait_for, write,
};

const BATCH: u64 = 1_001;
const EACH_RANK: u64 = 2_003;
const RANKS: u64 = 3;
const ALL_RANKS: u64 = RANKS * EACH_RANK;
const BESIDE_CONTAINERS: u64 = 10_007;
const CH_FOLDER: u64 = 20_011;
const CH_SQUASHFS: u64 = 40_009;
const PODMAN_IN_STEP: u64 = 80_021;
const PODMAN_OWN_CGROUP: u64 = 160_001;
const PODMAN_ROOTLESS: u64 = 320_009;

const PODMAN_IMAGE: &str = "localhost/solver:1.2";

/// `step_cgroup` gives the cgroup that Slurm makes for a user, a job and a step. A daemon
/// is slow to start in a guest, so `more` gets this one afterwards.
fn jobs_are_named(step_cgroup: fn(User, &str, &str) -> String, more: fn(&Daemon)) {
    let (user, images, mount) = (User::ordinary(), Images::new(), Mount::ext4());
    let (slurm, daemon, sif, [rootless, rootful]) = thread::scope(|scope| {
        let servers = scope
            .spawn(|| (Slurm::cluster(), DaemonOptions::whole_node().config("").patient().start()));
        let sif = images.sif("climate.sif");
        let podmans = [user, User::ROOT].map(|it| Podman::with_image(it, &images, PODMAN_IMAGE));
        let (slurm, daemon) = servers.join().unwrap();
        (slurm, daemon, sif, podmans)
    });
    let (folder, squashfs) = (images.folder("ocean"), images.squashfs("ice.sqfs"));
    let results = mount.join("results");
    fs::create_dir(&results).unwrap();
    fs::set_permissions(&results, Permissions::from_mode(0o777)).unwrap();

    let public = scratch();
    let client = public_iolens(public.path()).display().to_string();
    Slurm::set_epilog(&format!(
        "PATH={0} IOLENS_SPOOL={0}/spool IOLENS_SOCKET={1} exec {2}/../deploy/slurm/epilog.sh",
        public.path().display(),
        daemon.socket().display(),
        env!("CARGO_MANIFEST_DIR"),
    ));
    let bind = format!("{}:/data", results.display());
    // Some names are read from the living container. A second here is like 100 ms on a real node.
    let inside = |bytes| format!("/bin/sh -c '{}; sleep 1'", write(bytes, "/data"));
    let ch_run =
        |image: &Path, bytes| format!("ch-run -b {bind} {} -- {}", image.display(), inside(bytes));
    let mixed_step = [
        format!("SLURM_JOB_ID=999 {}", ch_run(&folder, CH_FOLDER)),
        ch_run(&squashfs, CH_SQUASHFS),
        write(BESIDE_CONTAINERS, &results),
    ];
    let podman_step = |podman: &Podman, options, bytes| {
        format!("srun -n1 {} -v {bind} {options} {PODMAN_IMAGE} {}", podman.run(), inside(bytes))
    };
    let users_script = [
        write(BATCH, &results),
        format!("{client} mark steps --socket {}", daemon.socket().display()),
        format!(
            "srun --overcommit -n{RANKS} {} exec -B {bind} {} {}",
            apptainer(),
            sif.display(),
            inside(EACH_RANK)
        ),
        format!("srun -n1 sh -e <<'STEP'\n{}\nSTEP", mixed_step.join("\n")),
        podman_step(&rootless, "--name=mine --cgroups=disabled", PODMAN_ROOTLESS),
    ];
    let roots_script = [
        podman_step(&rootful, "--name=stays --cgroups=disabled", PODMAN_IN_STEP),
        podman_step(&rootful, "--name=leaves", PODMAN_OWN_CGROUP),
    ];
    let users_job = slurm.run(user, &users_script.join("\n"));
    let roots_job = slurm.run(User::ROOT, &roots_script.join("\n"));

    let in_jobs = [
        (BATCH, user, &users_job, "batch", "", ""),
        (ALL_RANKS, user, &users_job, "0", "apptainer", "climate.sif"),
        (BESIDE_CONTAINERS, user, &users_job, "1", "", ""),
        (CH_FOLDER, user, &users_job, "1", "charliecloud", "ocean"),
        (CH_SQUASHFS, user, &users_job, "1", "charliecloud", "ice.sqfs"),
        (PODMAN_ROOTLESS, user, &users_job, "2", "podman", "mine"),
        (PODMAN_IN_STEP, User::ROOT, &roots_job, "0", "podman", "stays"),
    ];
    let amounts: Vec<_> = in_jobs.iter().map(|it| it.0).chain([PODMAN_OWN_CGROUP]).collect();
    let writers = daemon.writers(&mount, &amounts);
    let sets = ldms_job_ids(&daemon, &mount);
    for (bytes, owner, job, step, runtime, container) in in_jobs {
        writers.assert(
            bytes,
            &[
                ("cgroup", &step_cgroup(owner, job, step)),
                ("scheduler", "slurm"),
                ("job_id", job),
                ("step", step),
                ("uid", &owner.uid.to_string()),
                ("user", owner.name),
                ("runtime", runtime),
                ("container", container),
            ],
        );
        assert!(sets.contains(&(bytes, job.parse().unwrap())), "{bytes} in job {job}: {sets:?}");
    }
    writers.assert(ALL_RANKS, &[("image", sif.to_str().unwrap())]);
    // A folder goes by its path within its filesystem.
    writers.assert(CH_FOLDER, &[("image", "/ocean")]);
    writers.assert(CH_SQUASHFS, &[("image", squashfs.to_str().unwrap())]);
    writers.assert(PODMAN_ROOTLESS, &[("image", PODMAN_IMAGE)]);
    writers.assert(PODMAN_IN_STEP, &[("image", PODMAN_IMAGE)]);

    // It has left the job's cgroup, and is the job's all the same.
    writers.assert(
        PODMAN_OWN_CGROUP,
        &[
            ("job_id", &roots_job),
            ("step", "1"),
            ("runtime", "podman"),
            ("container", "leaves"),
            ("image", PODMAN_IMAGE),
        ],
    );
    let id = writers.label(PODMAN_OWN_CGROUP, "container_id");
    let cgroup = writers.label(PODMAN_OWN_CGROUP, "cgroup");
    assert!(id.len() == 64 && cgroup.contains(&format!("libpod-{id}")), "{writers:#?}");
    assert!(sets.contains(&(PODMAN_OWN_CGROUP, roots_job.parse().unwrap())), "{sets:?}");
    let roots = Report::from(&mut daemon.client(&["report", &roots_job]));
    assert_eq!(roots.moved("*", &mount, "write").1, PODMAN_IN_STEP + PODMAN_OWN_CGROUP);

    let filter = ["--job", &users_job, "--container", "climate.sif", "--op", "write"];
    let hist = daemon.client(&["hist", "--mount"]).arg(&*mount).args(filter).succeeds();
    assert!(hist.contains(&format!("calls = {RANKS}")), "{hist}");

    let own = in_jobs.iter().filter(|it| *it.2 == users_job).map(|it| it.0).sum();
    is_in_the_history(&daemon, &client, user, &users_job, &mount, own);

    let spool = public.path().join("spool");
    let spooled = ["report", &users_job, "--from", spool.to_str().unwrap()];
    wait_for("the epilog's file", || {
        let output = user.command(&client, &spooled).output().unwrap();
        output.status.success().then_some(()).ok_or(String::from_utf8_lossy(&output.stderr).into())
    });
    crate::resources::under_slurm::check(&daemon);
    assert_eq!(
        Report::from(&mut user.command(&client, &spooled)).moved("*", &mount, "write").1,
        own
    );
    more(&daemon);
}

/// The job wrote `bytes` to the mount, and all but the batch script's in its phase `steps`.
fn is_in_the_history(
    daemon: &Daemon,
    client: &str,
    user: User,
    job: &str,
    mount: &Path,
    bytes: u64,
) {
    let socket = daemon.socket();
    // The daemon also sees the containers of other tests. The next job is root's.
    let jobs = format!("{job},{}", job.parse::<u32>().unwrap() + 1);
    let listing = ["jobs", "--socket", socket.to_str().unwrap(), "-j", &jobs, "-o", "jobid,user"];
    let own = user.command(client, &listing).succeeds();
    assert_eq!(Vec::from_iter(own.split_whitespace()), ["JOBID", "USER", job, user.name]);
    let stranger = user.command(client, &listing).uid(user.uid + 1).current_dir("/").succeeds();
    assert_eq!(stranger, "JOBID  USER\n");

    let report = Report::from(&mut daemon.client(&["report", job]));
    assert_eq!(
        ["", "steps"].map(|phase| report.moved(phase, mount, "write").1),
        [BATCH, bytes - BATCH]
    );
    for figure in ["cpu_ns", "peak_memory_bytes", "peak_descriptors"] {
        assert!(report.phase("*")[figure].as_u64() > Some(0), "{figure}: {}", report.phase("*"));
    }
    let listed = daemon.client(&["jobs", "-j", job, "-o", "writebytes"]).succeeds();
    assert!(listed.ends_with(&format!(" {}\n", report.phase("*")["write_bytes"])), "{listed}");
}

/// `write_bytes` and `job_id` of each LDMS set of `mount`.
fn ldms_job_ids(daemon: &Daemon, mount: &Path) -> Vec<(u64, u64)> {
    let port = daemon.ldms.port().to_string();
    let listing = iolens(&["ls", "-h", "127.0.0.1", "-p", &port, "-l"]).succeeds();
    // A metric reads `D u64 NAME VALUE`.
    let number = |set: &str, name| {
        let mut words = set.split_whitespace().skip_while(|word| *word != name);
        words.nth(1).and_then(|value| value.parse().ok()).unwrap_or_else(|| panic!("{set}"))
    };
    let sets = listing.split("\n\n").filter(|set| set.contains(&format!("{mount:?}")));
    let sets = sets.filter(|set| !set.contains("/iolens_extra/"));
    sets.map(|set| (number(set, "write_bytes"), number(set, "job_id"))).collect()
}

mod on_systemd {
    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn each_amount_appears_under_its_job_step_container_host_mount_and_mpi_rank() {
        super::jobs_are_named(
            |_, job, step| format!("/system.slice/node01_slurmstepd.scope/job_{job}/step_{step}"),
            super::mpi::ranks_are_named,
        );
    }
}

mod on_v1 {
    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn each_amount_appears_under_its_job_step_container_and_host_mount() {
        super::jobs_are_named(
            |user, job, step| format!("/slurm_node01/uid_{}/job_{job}/step_{step}", user.uid),
            |_| (),
        );
    }
}
