//! The binary, linked against an old glibc. It stays dynamic, so that names come from the site's NSS.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::cargo;
use crate::host::{self, Run};
use crate::setup::sysroot;

/// That of SLES 15.
const NEWEST_GLIBC: [u32; 2] = [2, 31];

pub fn build() -> Result<PathBuf> {
    let root = sysroot::root()?.display().to_string();
    let link_arguments = [
        format!("--sysroot={root}"),
        // gcc would otherwise prefer this system's start files and libraries.
        format!("-B{root}/usr/lib64"),
        format!("-L{root}/usr/lib64"),
        format!("-L{}", sysroot::libgcc()?.display()),
    ];
    let flags = link_arguments.map(|argument| format!("-Clink-arg={argument}"));
    let program = cargo::build_example("binary", &flags).with_context(|| {
        format!(
            "cannot build against glibc {}. If the linker lacks a symbol, C code took it from \
             this system's headers: run this again with CFLAGS=--sysroot={root}",
            sysroot::GLIBC
        )
    })?;
    check(&program)?;
    Ok(program)
}

fn check(program: &Path) -> Result<()> {
    let listing = (host::command("readelf").env("LC_ALL", "C"))
        .args(["--version-info", "--wide"])
        .arg(program)
        .read()?;
    check_versions(&listing).with_context(|| format!("cannot package {}", program.display()))
}

fn check_versions(listing: &str) -> Result<()> {
    let needed: Vec<_> = (listing.split("Name: GLIBC_").skip(1))
        .filter_map(|rest| rest.split_whitespace().next())
        .collect();
    ensure!(!needed.is_empty(), "it is not linked to glibc dynamically, so NSS would not work");
    let [major, minor] = NEWEST_GLIBC;
    for version in needed {
        // One that is no number, such as ABI_DT_RELR, is newer.
        let numbers: Result<Vec<u32>, _> = version.split('.').map(str::parse).collect();
        ensure!(
            numbers.is_ok_and(|numbers| numbers[..] <= NEWEST_GLIBC[..]),
            "it needs GLIBC_{version}, but must run on glibc {major}.{minor}; \
             `readelf --dyn-syms --wide` shows for which symbol"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn needs(versions: &[&str]) -> Result<()> {
        let line = |version| format!("  0x0010:   Name: {version}  Flags: none  Version: 2\n");
        check_versions(&versions.iter().map(line).collect::<String>())
    }

    #[test]
    fn versions_are_compared_as_numbers() {
        needs(&["GLIBC_2.2.5", "GLIBC_2.4", "GCC_4.2.0", "GLIBC_2.31"]).unwrap();
        for newer in ["GLIBC_2.32", "GLIBC_2.100", "GLIBC_3.0", "GLIBC_ABI_DT_RELR"] {
            assert!(needs(&["GLIBC_2.4", newer]).unwrap_err().to_string().contains(newer));
        }
    }

    #[test]
    fn a_static_program_and_one_linked_on_debian_12_are_refused() {
        let refusal = |program: &Path| format!("{:#}", check(program).unwrap_err());
        assert!(refusal("/sbin/ldconfig".as_ref()).contains("NSS"));
        assert!(refusal(&std::env::current_exe().unwrap()).contains("must run on glibc 2.31"));
    }
}
