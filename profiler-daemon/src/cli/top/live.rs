//! The live view's loop. Keys, signals and the daemon each have a thread, so none holds up another.

use std::{
    io,
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError, SyncSender},
    },
    thread,
    time::Duration,
};

use nix::sys::signal::{SigSet, Signal, raise};
use profiler_records::names::Workload;
use ratatui::termion::{event::Key, input::TermRead};

use super::{
    draw, files,
    query::Query,
    screen::Screen,
    source::Reading,
    state::{Flow, State},
};
use crate::{cli::client::Client, history::BusiestFiles};

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// How soon a sample that is overdue shows as such.
const REDRAW: Duration = Duration::from_secs(1);

enum Event {
    Key(Key),
    Signal(Signal),
    Reading(anyhow::Result<Reading>),
    Files(Arc<Workload>, anyhow::Result<BusiestFiles>),
}

pub fn run(client: Client, first: Reading, pause: Duration, query: Query) -> anyhow::Result<()> {
    use Signal::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH};
    let signals = SigSet::from_iter([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH]);
    // The threads inherit this.
    signals.thread_block()?;
    let mut screen = Screen::take()?;

    let pause = pause.max(SHORTEST_PAUSE);
    let (sender, events) = mpsc::sync_channel(0);
    forward(&sender, move || signals.wait().ok().map(Event::Signal));
    let (wish, wishes) = mpsc::channel();
    forward(&sender, watch_files(client.clone(), wishes, pause));
    forward(&sender, move || {
        thread::sleep(pause);
        Some(Event::Reading(Reading::get(&client)))
    });
    let mut keys = io::stdin().keys();
    forward(&sender, move || keys.next()?.ok().map(Event::Key));

    let mut state = State::new(first, pause, query);
    let mut wished = None;
    loop {
        if wished != state.wants_files_of() {
            wished = state.wants_files_of();
            wish.send(wished.clone())?;
        }
        screen.draw(|frame| draw::everything(frame, &mut state))?;
        match events.recv_timeout(REDRAW) {
            Err(_) | Ok(Some(Event::Signal(SIGWINCH))) => {}
            Ok(Some(Event::Reading(reading))) => state.update(reading),
            Ok(Some(Event::Files(of, answer))) => state.update_files(&of, answer),
            Ok(Some(Event::Key(Key::Ctrl('z')) | Event::Signal(SIGTSTP))) => {
                drop(screen);
                raise(Signal::SIGSTOP)?;
                screen = Screen::take()?;
            }
            Ok(Some(Event::Key(key))) if state.press(key) == Flow::Continue => {}
            Ok(_) => return Ok(()),
        }
    }
}

/// Asks for the files of the workload that was last wished for: at once, and then after each pause.
fn watch_files(
    client: Client,
    wishes: mpsc::Receiver<Option<Arc<Workload>>>,
    pause: Duration,
) -> impl FnMut() -> Option<Event> {
    let mut wished = None;
    move || loop {
        match wishes.recv_timeout(pause) {
            Ok(wish) => wished = wish,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return None,
        }
        if let Some(of) = &wished {
            return Some(Event::Files(Arc::clone(of), files::get(&client, of)));
        }
    }
}

/// Sends each result of `next` from a new thread, up to the first `None`.
fn forward(
    to: &SyncSender<Option<Event>>,
    mut next: impl FnMut() -> Option<Event> + Send + 'static,
) {
    let to = to.clone();
    thread::spawn(move || {
        while let Some(event) = next() {
            if to.send(Some(event)).is_err() {
                return;
            }
        }
        let _ = to.send(None);
    });
}
