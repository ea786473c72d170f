//! A real terminal: a tmux server of the test's own, with a shell in its one pane.

use std::process::Command;

use nix::unistd::Pid;
use tempfile::TempDir;

use super::{Background, Run, command, scratch, wait_for};

pub struct Tmux {
    _server: Background,
    folder: TempDir,
}

impl Tmux {
    /// The shell's prompt is `$ `, and it has the variables that are set in `like`.
    pub fn new(columns: u16, lines: u16, like: &Command) -> Self {
        let folder = scratch();
        let mut server = client(&folder, &["-f", "/dev/null", "-D"]);
        server.envs(like.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let mut server = server.in_background();
        // With -N, a client that is too early starts no second server.
        let answers =
            || client(&folder, &["-N", "list-sessions"]).output().unwrap().status.success();
        server.wait_for("tmux listens", |_| answers().then_some(()));
        let tmux = Self { _server: server, folder };
        let (columns, lines) = (columns.to_string(), lines.to_string());
        tmux.run(&["new-session", "-d", "-x", &columns, "-y", &lines, "env", "PS1=$ ", "dash"]);
        tmux.shows("a prompt", |screen| screen.starts_with('$'));
        tmux
    }

    pub fn run(&self, args: &[&str]) -> String {
        client(&self.folder, &["-N"]).args(args).succeeds()
    }

    /// Each is a name that tmux knows, such as `Enter` or `C-c`, or else text to type.
    pub fn press(&self, keys: &[&str]) {
        self.run(&[&["send-keys"], keys].concat());
    }

    /// The value of a format such as `#{alternate_on}`.
    pub fn state(&self, format: &str) -> String {
        self.run(&["display-message", "-p", format]).trim().into()
    }

    /// The program that the shell is running.
    pub fn program(&self) -> Pid {
        let shell = self.state("#{pane_pid}");
        let stat = std::fs::read_to_string(format!("/proc/{shell}/stat")).unwrap();
        // The terminal's foreground group, which that program leads.
        let group = stat.split(' ').nth(7).unwrap();
        assert_ne!(group, shell, "no program is running");
        Pid::from_raw(group.parse().unwrap())
    }

    /// Waits until the screen's text passes `test`, and gives it.
    #[track_caller]
    pub fn shows(&self, what: &str, test: impl Fn(&str) -> bool) -> String {
        wait_for(what, || {
            let screen = self.run(&["capture-pane", "-p"]);
            if test(&screen) { Ok(screen) } else { Err(format!("the screen is\n{screen}")) }
        })
    }

    /// Waits until the screen has each of `parts`.
    #[track_caller]
    pub fn shows_all(&self, parts: &[&str]) -> String {
        self.shows(&format!("{parts:?}"), |screen| parts.iter().all(|part| screen.contains(part)))
    }
}

fn client(folder: &TempDir, args: &[&str]) -> Command {
    let mut tmux = command("tmux", &["-u", "-S"]);
    tmux.arg(folder.path().join("socket")).args(args).env("LC_ALL", "C.UTF-8").env_remove("TMUX");
    tmux
}
