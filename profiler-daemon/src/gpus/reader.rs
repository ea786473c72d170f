//! The process that calls the driver, and the way to ask it.
//!
//! A thread would not do. One that hangs in the kernel keeps its process from ending, with all its
//! ports, locks and probes; and a library that crashes takes its process along.

use std::{
    env,
    io::{self, BufRead, BufReader, ErrorKind, Read, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    process::{Child, Command, ExitCode, Stdio},
    time::Duration,
};

use anyhow::{Context, anyhow, bail};
use nix::sys::{prctl, signal::Signal};

use super::{
    driver::{Driver, Settings},
    reading::Reading,
};

/// The program is started under this name.
const NAME: &str = "iolens-gpus";

/// The process is killed when the thread that started it ends.
pub struct Reader {
    child: Child,
    channel: BufReader<UnixStream>,
}

impl Reader {
    pub fn start(settings: &Settings, patience: Duration) -> anyhow::Result<Self> {
        let start = || {
            let (ours, theirs) = UnixStream::pair()?;
            ours.set_read_timeout(Some(patience))?;
            // This path leads to the running program even after an upgrade.
            let mut command = Command::new("/proc/self/exe");
            command.arg0(NAME).args(&settings.library).stdin(OwnedFd::from(theirs));
            // Were it to hang with our streams, their readers would wait for it.
            let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
            io::Result::Ok(Self { child, channel: BufReader::new(ours) })
        };
        start().context("cannot start the process that reads them")
    }

    /// After an error it is of no more use.
    pub fn read(&mut self) -> anyhow::Result<Reading> {
        let mut line = String::new();
        let answer =
            self.channel.get_ref().write_all(b"?").and_then(|()| self.channel.read_line(&mut line));
        match answer {
            Ok(1..) => serde_json::from_str::<Result<_, String>>(&line)?.map_err(|it| anyhow!(it)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                bail!("the driver does not answer; see the kernel's log")
            }
            _ => bail!("the process that calls the driver has ended; see the kernel's log"),
        }
    }

    /// Waits for as long as the kernel holds the process, so that hung ones do not pile up.
    pub fn end(mut self) {
        // These fail only if it has gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// If this process was started as a reader, does all its work.
pub fn serve_if_reader() -> Option<ExitCode> {
    let mut words = env::args_os();
    words.next().filter(|name| name == NAME)?;
    let settings = Settings { library: words.next().map(Into::into) };
    Some(serve(&settings).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

/// Answers each byte with a line.
fn serve(settings: &Settings) -> anyhow::Result<()> {
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    prctl::set_name(&std::ffi::CString::new(NAME)?)?;
    let mut channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let driver = Driver::open(settings);
    while channel.read(&mut [0])? > 0 {
        let describe = |error: &anyhow::Error| format!("{error:#}");
        let answer = match &driver {
            Ok(driver) => driver.read().map_err(|error| describe(&error)),
            Err(error) => Err(describe(error)),
        };
        channel.write_all((serde_json::to_string(&answer)? + "\n").as_bytes())?;
    }
    Ok(())
}
