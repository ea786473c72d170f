//! Writes the man pages and the shell completions into a folder, for `cargo xtask package`.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use anyhow::Context;
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;

fn main() -> anyhow::Result<()> {
    let folder = PathBuf::from(env::args_os().nth(1).context("usage: manuals FOLDER")?);
    fs::create_dir_all(folder.join("man1"))?;
    let mut iolens = iolens::cli::definition().disable_help_subcommand(true);
    iolens.build();
    write_pages(&iolens, &folder.join("man1"))?;
    for shell in [Shell::Bash, Shell::Fish, Shell::Zsh] {
        clap_complete::generate_to(shell, &mut iolens::cli::definition(), "iolens", &folder)?;
    }
    Ok(())
}

fn write_pages(command: &Command, folder: &Path) -> io::Result<()> {
    let footer = concat!("iolens ", env!("CARGO_PKG_VERSION"));
    Man::new(command.clone()).source(footer).generate_to(folder)?;
    let mut shown = command.get_subcommands().filter(|inner| !inner.is_hide_set());
    shown.try_for_each(|inner| write_pages(inner, folder))
}
