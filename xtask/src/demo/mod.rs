//! `cargo xtask demo`: profiles a slow job and its mended twin, shows what iolens says of each,
//! and ends with a link to both in the portal.

mod portal;

use std::fs;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use self::portal::Portal;
use crate::host::{self, Run};
use crate::{cargo, setup};

const FORMS: [(&str, &str); 2] = [
    ("slow", "A job loads rows into SQLite, and commits each"),
    ("mended", "The same job, with one transaction"),
];
const SLOW_SECONDS: f64 = 3.0;
const TRIAL_ROWS: u32 = 50;
const MOST_ROWS: u32 = 50_000;

pub fn run() -> Result<()> {
    setup::for_demo()?;
    let demo = Demo::new(&cargo::build_iolens()?)?;
    demo.show()?;
    demo.show_portal(io::stdin().is_terminal() && io::stdout().is_terminal())
}

/// Runs it, and checks its profiles against what the jobs do.
pub fn test(iolens: &Path) -> Result<()> {
    let demo = Demo::new(iolens)?;
    demo.show()?;
    // A commit takes at least one sync, and only a few.
    for (form, commits) in [("slow", u64::from(demo.rows) + 1), ("mended", 2)] {
        let report = demo.iolens(&format!("report {form}.iolens --json")).read()?;
        let report: Value = serde_json::from_str(&report)?;
        let syncs = report["total"]["ops"]["fsync"]["calls"].as_u64().unwrap_or(0);
        ensure!(
            (commits..=6 * commits).contains(&syncs),
            "{form}: {syncs} syncs, {commits} commits"
        );
        let page = fs::read_to_string(demo.folder.join(format!("{form}.html")))?;
        ensure!(page.contains(&format!("{form}.db")), "{form}.html does not name the database");
    }
    demo.show_portal(false)
}

struct Demo {
    iolens: PathBuf,
    folder: PathBuf,
    rows: u32,
}

impl Demo {
    /// Replaces `demo` in cargo's target folder.
    fn new(iolens: &Path) -> Result<Self> {
        let folder = iolens.ancestors().nth(2).context("no target folder")?.join("demo");
        if folder.exists() {
            fs::remove_dir_all(&folder)
                .with_context(|| format!("cannot empty {}", folder.display()))?;
        }
        fs::create_dir(&folder)?;
        fs::write(folder.join("load.sh"), include_str!("load.sh"))?;

        // A commit takes a thousand times longer on some disks than on others.
        let (mut trial, start) = (host::command("sh"), Instant::now());
        trial.args(["load.sh", "slow", &TRIAL_ROWS.to_string()]).current_dir(&folder).run()?;
        let rows = f64::from(TRIAL_ROWS) * SLOW_SECONDS / start.elapsed().as_secs_f64();
        fs::remove_file(folder.join("slow.db"))?;
        let rows = (rows as u32).next_multiple_of(100).min(MOST_ROWS);
        Ok(Self { iolens: iolens.into(), folder, rows })
    }

    fn show(&self) -> Result<()> {
        for (form, meaning) in FORMS {
            let run = format!("run -o {form}.iolens -- sh load.sh {form} {}", self.rows);
            println!("\n# {meaning}\n$ sudo iolens {run}");
            self.iolens_as_root(&run).read()?;
            if !self.folder.join(format!("{form}.iolens")).exists() {
                self.iolens_as_root("check").run()?;
                bail!("the job ran without a profile");
            }
            // Root's umask may keep it from others.
            host::as_root("chown")
                .args(["-R", "--reference=.", "."])
                .current_dir(&self.folder)
                .run()?;

            let brief = format!("report {form}.iolens --brief");
            println!("$ iolens {brief}");
            self.iolens(&brief).run()?;
            self.iolens(&format!("report {form}.iolens -o {form}.html")).run()?;
        }
        self.iolens("compare slow.iolens mended.iolens -o both.html").run()?;
        println!("\n# Pages to open");
        for page in ["slow", "mended", "both"] {
            println!("{}/{page}.html", self.folder.display());
        }
        Ok(())
    }

    /// Without a person to open the link, it does so itself, and stops the server.
    fn show_portal(&self, has_person: bool) -> Result<()> {
        println!("\n# Both jobs in the portal, from {}", self.folder.display());
        let mut portal = Portal::start(self)?;
        let link = portal.new_link()?;
        println!("$ iolens {}\n{link}", portal.login());
        if has_person {
            println!(
                "\nOpen that link within five minutes. It works once. Enter or Ctrl-C stops the server."
            );
            return portal.keep_serving();
        }
        portal.check(&link, &FORMS.map(|(form, _)| format!("{form}.db")))?;
        drop(portal);
        println!("\nThat link showed both jobs. The server has stopped; in a terminal it stays.");
        Ok(())
    }

    fn iolens(&self, words: &str) -> Command {
        let mut iolens = host::command(&self.iolens);
        iolens.args(words.split(' ')).current_dir(&self.folder);
        iolens
    }

    fn iolens_as_root(&self, words: &str) -> Command {
        let mut env = host::as_root("env");
        // cargo's search path adds failed lookups, and an installed daemon may be of another version.
        env.args(["-u", "LD_LIBRARY_PATH", "IOLENS_SOCKET=/dev/null/none"]).arg(&self.iolens);
        env.args(words.split(' ')).current_dir(&self.folder);
        env
    }
}
