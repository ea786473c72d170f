//! The flags of `iolens daemon` and `iolens check`.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use super::{file, keys::Config, values};
use crate::probe::Attach;

pub const DEFAULT_FILE: &str = "/etc/iolens/iolens.toml";

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Flags {
    /// The configuration file, which flags override [default: /etc/iolens/iolens.toml if it exists]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Where to serve /metrics and the JSON API [default: 127.0.0.1:9478]
    #[arg(long, value_name = "ADDR", value_parser = values::address)]
    http: Option<SocketAddr>,

    /// Where to serve LDMS sets [default: 127.0.0.1:9477]
    #[arg(long, value_name = "ADDR", value_parser = values::address)]
    ldms: Option<SocketAddr>,

    /// The Unix socket for local clients [default: /run/iolens/iolens.sock]
    #[arg(long, value_name = "PATH")]
    socket: Option<PathBuf>,

    /// Where to keep the history of jobs [default: /var/lib/iolens]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,

    /// The time between samples [default: 1s]
    #[arg(long, value_name = "TIME", value_parser = values::interval)]
    interval: Option<Duration>,

    /// How to attach the probes [default: auto]
    #[arg(long, value_name = "MODE")]
    attach: Option<Attach>,

    /// Watch only this subtree, named as in /proc/PID/cgroup (repeatable) [default: the whole node]
    #[arg(long, value_name = "PATH", value_parser = values::cgroup)]
    cgroup: Vec<String>,

    /// Something to note in every record of this node, such as rack=12 (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = values::tag)]
    tag: Vec<(String, String)>,
}

impl Flags {
    /// The configuration file in use, if there is one.
    pub fn file(&self) -> Option<&Path> {
        let default = Path::new(DEFAULT_FILE);
        // If we cannot tell whether it exists, reading it will say why.
        self.config.as_deref().or_else(|| default.try_exists().unwrap_or(true).then_some(default))
    }

    /// Reads the file, and lays the flags over it.
    pub fn load(&self) -> anyhow::Result<Config> {
        let file: Config = self.file().map(file::read).transpose()?.unwrap_or_default();
        let Self { config: _, http, ldms, socket, state_dir, interval, attach, cgroup, tag } =
            self.clone();
        Ok(Config {
            http: http.unwrap_or(file.http),
            ldms: ldms.unwrap_or(file.ldms),
            socket: socket.unwrap_or(file.socket),
            state_dir: state_dir.unwrap_or(file.state_dir),
            interval: interval.unwrap_or(file.interval),
            attach: attach.unwrap_or(file.attach),
            cgroup: if cgroup.is_empty() { file.cgroup } else { cgroup },
            tag: if tag.is_empty() { file.tag } else { tag },
            ..file
        })
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Daemon {
        #[command(flatten)]
        flags: Flags,
    }

    const FILE: &str = r#"
        http = "127.0.0.1:1"
        ldms = "[::1]:2"
        socket = "/s"
        interval = "250ms"
        attach = "fentry"
        cgroup = ["/a", "/b"]
        state_dir = "/d"
        tag = ["a=b=c"]
    "#;

    fn load(file: &str, flags: &str) -> Config {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        std::fs::write(&path, file).unwrap();
        let args = ["daemon", "--config", path.to_str().unwrap()].into_iter();
        Daemon::parse_from(args.chain(flags.split_whitespace())).flags.load().unwrap()
    }

    #[test]
    fn each_flag_is_also_a_key() {
        let flags = "--http 127.0.0.1:1 --ldms [::1]:2 --socket /s --interval 250ms \
            --attach fentry --cgroup /a --cgroup /b --state-dir /d --tag a=b=c";
        assert_eq!(load(FILE, ""), load("", flags));
    }

    #[test]
    fn a_flag_replaces_its_own_key_and_no_other() {
        let config = load(FILE, "--interval 2s --cgroup /c");
        let expected = Config {
            interval: Duration::from_secs(2),
            cgroup: vec!["/c".into()],
            ..load(FILE, "")
        };
        assert_eq!(config, expected);
        assert_eq!(config.http.port(), 1);
    }
}
