//! Takes over the terminal, and gives it back: when dropped, and before a panic's message.

use std::{
    io::{self, BufWriter, Stdout, Write},
    panic, process,
    sync::{Mutex, Once, PoisonError},
};

use ratatui::{
    Frame, Terminal,
    backend::TermionBackend,
    termion::{
        clear, cursor,
        raw::{IntoRawMode, RawTerminal},
        screen::{ToAlternateScreen, ToMainScreen},
        style,
    },
};

/// Dropping what it holds restores the terminal's modes.
static MODES: Mutex<Option<RawTerminal<Stdout>>> = Mutex::new(None);

pub struct Screen(Terminal<TermionBackend<BufWriter<Stdout>>>);

impl Screen {
    pub fn take() -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let report = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                give_back();
                report(panic);
                // Otherwise the other threads would go on drawing.
                process::exit(1);
            }));
        });
        let screen = Self(Terminal::new(TermionBackend::new(BufWriter::new(io::stdout())))?);
        let modes = io::stdout().into_raw_mode()?;
        *MODES.lock().unwrap_or_else(PoisonError::into_inner) = Some(modes);
        write!(io::stdout(), "{ToAlternateScreen}{}", clear::All)?;
        Ok(screen)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        self.0.draw(draw).map(drop)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back();
    }
}

fn give_back() {
    let modes = MODES.lock().unwrap_or_else(PoisonError::into_inner).take();
    if let Some(mut out) = modes {
        // It fails only if the terminal is gone.
        let _ = write!(out, "{}{ToMainScreen}{}", style::Reset, cursor::Show).and(out.flush());
    }
}
