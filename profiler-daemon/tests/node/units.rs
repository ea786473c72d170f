//! Real systemd: its units are named, and the cgroups that it delegates to a user can claim no job.

mod on_systemd {
    use crate::harness::{DaemonOptions, Mount, Run, User, command, write};

    /// Runs `script` to its end as the service `name`.
    fn service(name: &str, properties: &[&str], script: &str) {
        command("systemd-run", &["--quiet", "--wait", "--pipe", "--unit", name])
            .args(properties.iter().map(|property| format!("--property={property}")))
            // systemd would take `$` for its own.
            .args(["sh", "-ec", &script.replace('$', "$$")])
            .succeeds();
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn services_are_units_whatever_namespace_environment_or_cgroups_they_make() {
        let (user, mount) = (User::ordinary(), Mount::tmpfs());
        let daemon = DaemonOptions::whole_node().patient().start();
        // PrivateTmp hides the mount's path, so each service starts with it on another.
        let bind = format!("BindPaths={}:/srv", mount.display());
        let as_user = format!("User={}", user.name);
        let own = |bytes| format!("cd {}; {}", mount.display(), write(bytes, "."));

        service("plain", &[], &own(100));
        service("private", &["PrivateTmp=yes", &bind], &write(200, "/srv"));
        let forged = "Environment=SLURM_JOB_ID=77 SLURM_JOBID=77 SLURM_STEP_ID=0";
        service("environment", &[&as_user, forged], &own(400));
        let task = "/sys/fs/cgroup/system.slice/delegated.service\
                    /node01_slurmstepd.scope/job_77/step_0/user/task_0";
        let join = format!("mkdir -p {task}; echo $$ >{task}/cgroup.procs");
        service("delegated", &[&as_user, "Delegate=yes"], &format!("{join}; {}", own(800)));

        let writers = daemon.writers(&mount, &[100, 200, 400, 800]);
        for (bytes, unit) in [
            (100, "plain.service"),
            (200, "private.service"),
            (400, "environment.service"),
            // The innermost unit counts, as it must below a user's own systemd.
            (800, "delegated.service/node01_slurmstepd.scope"),
        ] {
            let cgroup = format!("/system.slice/{unit}");
            writers
                .assert(bytes, &[("unit", unit.rsplit('/').next().unwrap()), ("cgroup", &cgroup)]);
            writers
                .assert(bytes, &["job_id", "scheduler", "container", "runtime"].map(|it| (it, "")));
        }
    }
}
