//! A real MPI program in one job, started by `srun` and by `mpirun`, under both modes at once.

use std::collections::BTreeMap;
use std::os::unix::fs::{chown, symlink};
use std::path::Path;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::harness::{Daemon, DaemonOptions, Mount, Report, Run, Slurm, User, command, wait_for};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/node/slurm/ranks.c");
const BATCH: u64 = 1_001;

/// `program` also names the folder that it writes in. The amounts are the arguments of `ranks.c`.
struct Launch {
    program: &'static str,
    launcher: &'static str,
    step: &'static str,
    ranks: u64,
    own: u64,
    shared: u64,
}

const LAUNCHES: [Launch; 2] = [
    Launch {
        program: "ocean",
        launcher: "srun --mpi=pmi2",
        step: "0",
        ranks: 2,
        own: 10_007,
        shared: 300_007,
    },
    // Its step has one task, the helper that starts the ranks.
    Launch {
        program: "ice",
        launcher: "mpirun.mpich",
        step: "1",
        ranks: 3,
        own: 20_011,
        shared: 500_009,
    },
];

impl Launch {
    fn own_bytes(&self, rank: u64) -> u64 {
        (rank + 1) * self.own
    }

    fn rank_bytes(&self, rank: u64) -> u64 {
        self.own_bytes(rank) + self.shared
    }
}

pub fn ranks_are_named(fentry: &Daemon) {
    let (user, mount) = (User::ordinary(), Mount::tmpfs());
    chown(&*mount, Some(user.uid), None).unwrap();
    let binary = mount.join("ranks");
    let tracepoint = thread::scope(|scope| {
        let mut compiler = command("mpicc.mpich", &["-Wall", "-Wextra", "-Werror", SOURCE, "-o"]);
        compiler.arg(&binary);
        scope.spawn(move || compiler.succeeds());
        DaemonOptions::whole_node().config("").flag("--attach", "tracepoint").patient().start()
    });

    let mut script = vec![
        // Otherwise MPICH and UCX write files of their own, to share memory.
        "export MPIR_CVAR_NOLOCAL=1 UCX_TLS=self,sysv".to_owned(),
        format!("printf %{BATCH}s >{}/batch", mount.display()),
    ];
    for Launch { program, launcher, ranks, own, shared, .. } in LAUNCHES {
        let folder = mount.join(program);
        fs::create_dir(&folder).unwrap();
        chown(&folder, Some(user.uid), None).unwrap();
        symlink(&binary, folder.join(program)).unwrap();
        let folder = folder.display();
        script.push(format!("{launcher} -n {ranks} {folder}/{program} {folder} {own} {shared}"));
    }
    let job = Slurm::cluster().run(user, &script.join("\n"));

    for (mode, daemon) in [("fentry", fentry), ("tracepoint", &tracepoint)] {
        let files = files_written(&mount);
        let Report(report) = wait_for(&format!("{files:#?} in {mode} mode"), || {
            let report = Report::from(&mut daemon.client(&["report", &job]));
            let seen = files_seen(&report.0, &job);
            if seen == files { Ok(report) } else { Err(format!("{seen:#?}")) }
        });
        has_the_ranks(&report, mode);
        has_the_programs(&report, mode);
    }
}

fn rows<'a>(report: &'a Value, table: &str) -> impl Iterator<Item = &'a Value> {
    report[table].as_array().unwrap().iter()
}

fn fields(row: &Value, names: &[&str]) -> Value {
    names.iter().map(|name| row[name].clone()).collect()
}

/// By path: the bytes, the size, the number of ranks and the program.
fn files_written(mount: &Path) -> BTreeMap<String, Value> {
    let mut files = BTreeMap::new();
    let mut add = |path: String, bytes: u64, ranks: u64, program: &str| {
        files.insert(format!("{}/{path}", mount.display()), json!([bytes, bytes, ranks, program]))
    };
    add("batch".into(), BATCH, 0, "slurm_script");
    for it @ Launch { program, ranks, shared, .. } in &LAUNCHES {
        add(format!("{program}/shared"), ranks * shared, *ranks, program);
        for rank in 0..*ranks {
            add(format!("{program}/{rank}"), it.own_bytes(rank), 1, program);
        }
    }
    files
}

/// The same of every written file that has a name, on any mount, but for the job's output.
fn files_seen(report: &Value, job: &str) -> BTreeMap<String, Value> {
    let written = rows(report, "files").filter(|row| row["writes"] != 0).map(|row| {
        let path = row["path"].as_str().unwrap().to_owned();
        (path, fields(row, &["write_bytes", "size_bytes", "ranks", "program"]))
    });
    written
        .filter(|(path, _)| !path.is_empty() && !path.ends_with(&format!("/{job}.out")))
        .collect()
}

fn has_the_ranks(report: &Value, mode: &str) {
    let mut seen = Vec::from_iter(rows(report, "ranks").filter(|row| !row["rank"].is_null()));
    seen.sort_by_key(|row| (row["step"].as_str(), row["rank"].as_u64()));
    let seen =
        seen.iter().map(|row| fields(row, &["step", "rank", "node", "writes", "write_bytes"]));
    let launched = LAUNCHES.iter().flat_map(|it| {
        (0..it.ranks).map(|rank| json!([it.step, rank, "node01", 2, it.rank_bytes(rank)]))
    });
    assert_eq!(Vec::from_iter(seen), Vec::from_iter(launched), "in {mode} mode");
}

fn has_the_programs(report: &Value, mode: &str) {
    let program = |name: &str| {
        let found = rows(report, "programs").find(|row| row["name"] == name);
        found.unwrap_or_else(|| panic!("no {name} in {mode} mode: {}", report["programs"]))
    };
    for it in &LAUNCHES {
        let row = program(it.program);
        let bytes: u64 = (0..it.ranks).map(|rank| it.rank_bytes(rank)).sum();
        let seen = fields(row, &["processes", "write_bytes"]);
        assert_eq!(seen, json!([it.ranks, bytes]), "{} in {mode} mode", it.program);
        // The helper writes nothing, so only its reads would show that it had passed for rank 0.
        let ranks = rows(report, "ranks").filter(|row| row["step"] == it.step);
        let reads: u64 = ranks.map(|row| row["reads"].as_u64().unwrap()).sum();
        assert_eq!(row["reads"], reads, "{} in {mode} mode", it.program);
    }
    // Without these, there would have been no helper to mistake and no file of root's to hide.
    assert_ne!(program("hydra_pmi_proxy")["reads"], 0, "in {mode} mode");
    assert_ne!(program("slurmstepd")["writes"], 0, "in {mode} mode");
}
