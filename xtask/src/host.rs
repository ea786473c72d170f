//! This machine: its folders, and running programs on it.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use signal_hook::consts::{SIGINT, SIGTERM};
use tempfile::TempDir;

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Turns Ctrl-C into an error from the next wait, so that destructors clean up.
pub fn catch_interrupts() -> Result<()> {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&INTERRUPTED))?;
    }
    Ok(())
}

fn check_interrupt() -> Result<()> {
    ensure!(!INTERRUPTED.load(Ordering::Relaxed), "interrupted");
    Ok(())
}

/// Polls `ready` until it gives a value.
pub fn wait_for<T>(
    what: &str,
    limit: Duration,
    mut ready: impl FnMut() -> Result<Option<T>>,
) -> Result<T> {
    let start = Instant::now();
    loop {
        check_interrupt()?;
        if let Some(value) = ready()? {
            return Ok(value);
        }
        ensure!(start.elapsed() < limit, "gave up waiting for {what} after {} s", limit.as_secs());
        thread::sleep(Duration::from_millis(50));
    }
}

/// The top of the checkout.
pub fn checkout() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// Where downloads live. It is outside the checkout, so every clone shares them.
pub fn cache() -> Result<PathBuf> {
    let base = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
        .or_else(|| env::home_dir().map(|home| home.join(".cache")))
        .context("no cache folder: set HOME or XDG_CACHE_HOME")?;
    let cache = base.join("iolens");
    fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
    Ok(cache)
}

/// `PATH` with the `sbin` folders, which Debian leaves out for ordinary users.
pub fn search_path() -> String {
    format!("{}:/usr/sbin:/sbin", env::var("PATH").unwrap_or_else(|_| "/usr/bin:/bin".into()))
}

pub fn has_program(name: &str) -> bool {
    env::split_paths(&search_path()).any(|folder| folder.join(name).is_file())
}

pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env("PATH", search_path());
    command
}

/// Runs `program` as root, through sudo if need be.
pub fn as_root(program: impl AsRef<OsStr>) -> Command {
    if fs::metadata("/proc/self").is_ok_and(|own| own.uid() == 0) {
        return command(program);
    }
    let mut sudo = command("sudo");
    sudo.arg(program);
    sudo
}

/// Ways to run a command in which failure is an error that names it.
pub trait Run {
    fn start(&mut self) -> Result<Running>;
    fn run(&mut self) -> Result<()>;
    /// Gives standard output. Standard error is shown only on failure.
    fn read(&mut self) -> Result<String>;
}

impl Run for Command {
    fn start(&mut self) -> Result<Running> {
        check_interrupt()?;
        self.spawn().map(Running).with_context(|| format!("cannot start `{}`", shown(self)))
    }

    fn run(&mut self) -> Result<()> {
        let status = self.start()?.0.wait()?;
        check_interrupt()?;
        ensure!(status.success(), "`{}` failed ({status})", shown(self));
        Ok(())
    }

    fn read(&mut self) -> Result<String> {
        let output = self
            .stdin(Stdio::null())
            .output()
            .with_context(|| format!("cannot start `{}`", shown(self)))?;
        check_interrupt()?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "`{}` failed ({})\n{}",
            shown(self),
            output.status,
            complaint.trim_end()
        );
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

fn shown(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ")
}

/// A child process, sent SIGTERM and waited for when dropped.
pub struct Running(pub Child);

impl Running {
    /// Sends the signal that `kill` knows as `name`.
    pub fn signal(&self, name: &str) {
        // It fails only if the process has ended, which the next wait reports.
        let _ =
            command("sh").args(["-c", "kill -s $0 $1", name, &self.0.id().to_string()]).status();
    }

    pub fn finish(&mut self, what: &str, limit: Duration) -> Result<ExitStatus> {
        wait_for(what, limit, || Ok(self.0.try_wait()?))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) {
            // Not SIGKILL, which sudo could not pass on.
            self.signal("TERM");
            let _ = self.0.wait();
        }
    }
}

/// A folder in the cache that is removed when dropped.
pub fn scratch() -> Result<TempDir> {
    Ok(TempDir::with_prefix_in("scratch-", cache()?)?)
}
