//! `cargo xtask corpus`: runs real programs with a planted cause of slowness, their mended forms and healthy
//! ones, and judges what the report says of each. docs/corpus.md has the method.

mod judge;
mod program;
mod record;
mod storage;

use std::path::{self, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Result, bail};
use lexopt::{Arg, Parser, ValueExt};

use self::program::Program;
use self::record::Tools;
use crate::host::{self, Run};
use crate::setup::{self, python};
use crate::{Task, cargo};

pub const AS_ROOT: &str = "corpus-as-root";

pub fn parse(mut args: Parser) -> Result<Task> {
    let (mut records, mut given, mut names) = (true, None, Vec::new());
    let mut folder = host::checkout().join("target/corpus");
    while let Some(arg) = args.next()? {
        match arg {
            Arg::Long("judge") => records = false,
            Arg::Long("folder") => folder = path::absolute(args.value()?)?,
            Arg::Long("iolens") => given = Some(path::absolute(args.value()?)?),
            Arg::Value(name) => names.push(name.string()?),
            other => bail!(other.unexpected()),
        }
    }
    let programs = Program::named(&names)?;
    Ok(Box::new(move || {
        if records {
            setup::for_corpus()?;
        } else if given.is_none() {
            setup::for_build()?;
        }
        let iolens = given.map_or_else(cargo::build_iolens, Ok)?;
        if records {
            fs::create_dir_all(&folder)?;
            let tools = [&iolens, &cargo::build_example("slowfs", &[])?, &python::CORPUS.root()?];
            host::as_root(env::current_exe()?)
                .arg(AS_ROOT)
                .args(tools)
                .arg(&folder)
                .args(names)
                .run()?;
        }
        let holds = judge::print(&iolens, &folder, &programs)?;
        Ok(if holds { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }))
}

pub fn parse_as_root(mut args: Parser) -> Result<Task> {
    let mut path = || args.value().map(PathBuf::from);
    let (tools, folder) = (Tools { iolens: path()?, slowfs: path()?, python: path()? }, path()?);
    let names = args.raw_args()?.map(ValueExt::string).collect::<Result<Vec<_>, _>>()?;
    let programs = Program::named(&names)?;
    Ok(Box::new(move || record::all(&tools, &folder, &programs).map(|()| ExitCode::SUCCESS)))
}
