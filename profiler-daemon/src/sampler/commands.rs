//! The one way from the outputs and the command line back to the sampler.

use std::{
    io,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::net::UnixDatagram,
    },
    sync::Arc,
};

use tokio::sync::{mpsc, oneshot};

use super::{runs::Refusal, settings::Tuning};
use crate::increments::RunSerial;

/// Commands that can wait for the sampler. Further callers wait for a place.
const QUEUED: usize = 64;

/// What the sampler does between two samples, in the order of arrival.
#[derive(Debug)]
pub enum Command {
    /// Work by these settings from now on. No count is lost.
    Tune(Box<Tuning>, Reply<()>),
    /// Take a sample, and answer once the recorder has been sent every call that has finished by
    /// now. That can take up to a second, if some are still to be named.
    Sample(Reply<()>),
    /// The same, once the threads that have just ended have told all their CPU time, or a moment has passed.
    LastSample(Reply<()>),
    /// Follow the children that the process `caller` of the user `owner` makes from now on.
    Follow {
        caller: u32,
        owner: u32,
        reply: Reply<Result<RunSerial, Refusal>>,
    },
    Unfollow(RunSerial, Reply<()>),
}

#[derive(Debug)]
pub struct Reply<T>(oneshot::Sender<T>);

impl<T> Reply<T> {
    pub fn send(self, answer: T) {
        // The caller may have stopped waiting.
        let _ = self.0.send(answer);
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the sampler has stopped")]
pub struct Stopped;

/// Commands that are sent before the sampler has started wait for it.
pub fn channel() -> io::Result<(Commands, Inbox)> {
    let (sender, receiver) = mpsc::channel(QUEUED);
    let (button, bell) = UnixDatagram::pair()?;
    button.set_nonblocking(true)?;
    bell.set_nonblocking(true)?;
    Ok((Commands { queue: sender, button: Arc::new(button) }, Inbox { queue: receiver, bell }))
}

#[derive(Clone, Debug)]
pub struct Commands {
    queue: mpsc::Sender<Command>,
    button: Arc<UnixDatagram>,
}

impl Commands {
    /// Sends the command that is made around a [`Reply`], and waits for that reply.
    pub async fn ask<T>(&self, command: impl FnOnce(Reply<T>) -> Command) -> Result<T, Stopped> {
        let (reply, answer) = oneshot::channel();
        self.queue.send(command(Reply(reply))).await.map_err(|_| Stopped)?;
        // It fails if the bell is ringing already, or if the sampler is gone.
        let _ = self.button.send(&[0]);
        answer.await.map_err(|_| Stopped)
    }

    /// Asks for a sample without waiting for it. If too many commands wait, the next tick must do.
    pub fn prompt(&self) {
        if self.queue.try_send(Command::LastSample(Reply(oneshot::channel().0))).is_ok() {
            let _ = self.button.send(&[0]);
        }
    }
}

/// The sampler's end.
#[derive(Debug)]
pub struct Inbox {
    queue: mpsc::Receiver<Command>,
    bell: UnixDatagram,
}

impl Inbox {
    /// The commands that wait. A flood cannot make them more than the queue holds.
    pub fn take(&mut self) -> Vec<Command> {
        // The bell first, so that a command which is not taken now rings it again.
        (0..QUEUED).take_while(|_| self.bell.recv(&mut [0]).is_ok()).for_each(drop);
        std::iter::from_fn(|| self.queue.try_recv().ok()).take(QUEUED).collect()
    }
}

/// Readable while commands wait.
impl AsFd for Inbox {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use nix::poll::{PollFd, PollFlags, poll};
    use tokio::runtime::Runtime;

    use super::*;

    async fn tune(commands: Commands, max_series: usize) -> Result<(), Stopped> {
        let tuning = Box::new(Tuning { max_series, ..Tuning::default() });
        commands.ask(|reply| Command::Tune(tuning, reply)).await
    }

    #[test]
    fn every_command_of_a_flood_wakes_the_sampler_and_is_answered() {
        let ((commands, mut inbox), runtime) = (channel().unwrap(), Runtime::new().unwrap());
        let sent = Vec::from_iter(0..20 * QUEUED);
        let callers: Vec<_> =
            sent.iter().map(|&n| runtime.spawn(tune(commands.clone(), n))).collect();
        let mut received = Vec::new();
        while received.len() < sent.len() {
            let mut bell = [PollFd::new(inbox.as_fd(), PollFlags::POLLIN)];
            assert_eq!(poll(&mut bell, 60_000_u16), Ok(1), "a command waits, but no bell rings");
            for command in inbox.take() {
                let Command::Tune(tuning, reply) = command else { panic!("{command:?}") };
                received.push(tuning.max_series);
                reply.send(());
            }
        }
        received.sort();
        assert_eq!(received, sent);
        assert!(callers.into_iter().all(|caller| runtime.block_on(caller).unwrap().is_ok()));
    }

    #[test]
    fn callers_learn_that_the_sampler_has_stopped() {
        let ((commands, inbox), runtime) = (channel().unwrap(), Runtime::new().unwrap());
        let waiting = runtime.spawn(tune(commands.clone(), 1));
        assert_eq!(poll(&mut [PollFd::new(inbox.as_fd(), PollFlags::POLLIN)], 60_000_u16), Ok(1));
        drop(inbox);
        assert_eq!(runtime.block_on(waiting).unwrap(), Err(Stopped));
        assert_eq!(runtime.block_on(tune(commands, 2)), Err(Stopped));
    }
}
