//! The command line of `iolens run`.

use std::{ffi::OsString, path::PathBuf};

use crate::{cli::client::Client, config};

#[derive(clap::Args)]
pub struct Args {
    /// The profile file to write [default: run.iolens]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// Something to note in the profile, such as size=large (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = config::tag)]
    pub tag: Vec<(String, String)>,

    #[command(flatten)]
    pub client: Client,

    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}
