//! The process that keeps the run's record and writes its profile. However it fails, as for lack of
//! memory or on a disk that hangs, the command and its signals are not affected.

use std::{
    ffi::OsString,
    io::{self, Write},
    mem,
    os::{fd::AsFd, unix::net::UnixStream},
    time::{Duration, Instant},
};

use anyhow::Context;
use nix::{
    poll::{PollFd, PollFlags, ppoll},
    sys::signal::Signal,
    unistd::{User, geteuid},
};
use profiler_records::record::Record;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    args::Args, destination::Destination, ending::Ending, helper::Helper, inheritance,
    obstacle::Obstacle, own_daemon::OwnDaemon, srun, summary, times::Span,
};
use crate::{
    cli::{
        client::Client,
        remark::{say, say_all},
    },
    history::RunRecord,
    http::records::{Begun, RUNS},
    identity::label,
    probe,
};

const GONE: &str = "the process that writes the profile has failed";
/// A second Ctrl-C that was meant for the command should not cost a prompt profile.
const INTERRUPTIBLE_AFTER: Duration = Duration::from_secs(1);

pub struct Scribe(Helper);

impl Scribe {
    pub fn start(args: &Args) -> io::Result<Self> {
        Helper::start(|channel| work(channel, args)).map(Self)
    }

    /// The children that this process makes from now on are in the run. Gives the daemon that follows them.
    pub fn begin_run(&self) -> Result<Client, Obstacle> {
        let socket: Result<OsString, Obstacle> = receive(&self.0.channel).context(GONE)?;
        let daemon = Client::at(socket?.into());
        let begun: Begun = daemon.request_while_alive("POST", RUNS)?;
        send(&self.0.channel, &begun).context(GONE)?;
        receive::<Result<(), Obstacle>>(&self.0.channel).context(GONE)?.map(|()| daemon)
    }

    /// Returns whether it was written. If not, the user has been told why.
    pub fn write_profile(self, ending: Ending, span: Span) -> bool {
        // If it has gone, the lack of an answer tells.
        let _ = send(&self.0.channel, &(ending, span));
        loop {
            self.0.wake_if_stopped();
            if has_message(&self.0.channel, INTERRUPTIBLE_AFTER) {
                return receive(&self.0.channel).inspect_err(|_| say(GONE)).unwrap_or(false);
            }
            if inheritance::is_pending(Signal::SIGINT) {
                say("interrupted; the profile will be written once the daemon and the disk allow");
                // Dropping it would wait for it.
                mem::forget(self);
                return false;
            }
        }
    }
}

fn send(mut channel: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    channel.write_all(&serde_json::to_vec(&[message])?)
}

/// The brackets tell where a message ends, so nothing is read beyond it.
fn receive<T: DeserializeOwned>(channel: &UnixStream) -> io::Result<T> {
    let [message] = Deserialize::deserialize(&mut serde_json::Deserializer::from_reader(channel))?;
    Ok(message)
}

fn has_message(channel: &UnixStream, patience: Duration) -> bool {
    let mut source = [PollFd::new(channel.as_fd(), PollFlags::POLLIN)];
    ppoll(&mut source, Some(patience.into()), None).is_ok_and(|ready| ready > 0)
}

/// The scribe's side of the exchange.
fn work(channel: &UnixStream, args: &Args) -> io::Result<()> {
    let refuse = |obstacle| send(channel, &Err::<(), Obstacle>(obstacle));
    let (destination, own_daemon) = match prepare(args) {
        Ok(prepared) => prepared,
        Err(obstacle) => return refuse(obstacle),
    };
    let daemon = own_daemon.as_ref().map_or_else(|| args.client.clone(), OwnDaemon::client);
    send(channel, &Ok::<_, Obstacle>(daemon.socket().as_os_str()))?;

    let Begun { id } = receive(channel)?;
    let ask = |method| daemon.request_while_alive::<RunRecord>(method, &format!("{RUNS}/{id}"));
    let mut latest = match ask("GET") {
        Ok(first) => first,
        Err(error) => return refuse(error.into()),
    };
    send(channel, &Ok::<_, Obstacle>(()))?;

    let began = Instant::now();
    let last = loop {
        let pause = (began.elapsed() / 20).clamp(Duration::from_secs(5), Duration::from_secs(300));
        if has_message(channel, pause) {
            break ask("DELETE");
        }
        // A copy, in case the daemon stops before the command does.
        let asked = Instant::now();
        match ask("GET") {
            Ok(copy) => latest = copy,
            // The command's end must not wait twice for a silent daemon.
            Err(error) if asked.elapsed().as_secs() > 0 && has_message(channel, Duration::ZERO) => {
                break Err(error);
            }
            Err(_) => {}
        }
    };
    let (ending, span): (Ending, Span) = receive(channel)?;

    let mut remarks = Vec::new();
    let RunRecord { mut record, missed_processes } = last.unwrap_or_else(|error| {
        remarks.push(format!("the profile lacks its end, since the daemon was lost: {error:#}"));
        latest
    });
    if missed_processes > 0 {
        remarks.push(format!(
            "the kernel had no room to follow {missed_processes} processes, whose I/O may be missing"
        ));
    }
    span.impose(&mut record);
    describe(&mut record, args, ending);
    remarks.extend(summary::of(&record));
    remarks.extend(srun::late_warning(&args.command, &record));
    let written = destination.write(&record);
    let is_written = written.is_ok();
    remarks.push(written.unwrap_or_else(|error| format!("{error:#}")));
    say_all(remarks);
    send(channel, &is_written)
}

fn prepare(args: &Args) -> Result<(Destination, Option<OwnDaemon>), Obstacle> {
    let destination = Destination::choose(args.output.as_deref())?;
    let own_daemon = match args.client.connect() {
        Ok(_) => None,
        Err(_) if probe::check_privileges().is_ok() => Some(OwnDaemon::start()?),
        Err(error) => return Err(error.into()),
    };
    Ok((destination, own_daemon))
}

/// Adds what only the client knows.
fn describe(record: &mut Record, args: &Args, ending: Ending) {
    let header = &mut record.header;
    header.command = args.command.iter().map(|word| label(word.as_encoded_bytes())).collect();
    header.name = header.command[0].rsplit('/').next().unwrap_or_default().into();
    header.exit_status = Some(ending.status());
    header.tags.extend(args.tag.iter().cloned());
    header.user = User::from_uid(geteuid()).ok().flatten().map(|it| it.name).unwrap_or_default();
}
