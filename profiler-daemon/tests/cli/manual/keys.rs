//! Configuration keys and their defaults, as the parser has them.

use std::{collections::BTreeSet, fs};

use clap::Parser;
use iolens::config::{Config, Flags};

use super::{assert_documented, captures, first_column, rows, spans};

const PAGE: &str = "docs/configuration.md";
/// A list of tables, whose keys have a table of their own in the page.
const PROBE: &str = "probe";

#[derive(Parser)]
struct Daemon {
    #[command(flatten)]
    flags: Flags,
}

fn load(text: &str) -> Result<Config, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    let daemon = Daemon::parse_from(["daemon", "--config", file.path().to_str().unwrap()]);
    daemon.flags.load().map_err(|error| format!("{error:#}"))
}

/// The complaint about an unknown key lists the known ones. There are none if `header` does not
/// begin a table.
fn keys_under(header: &str) -> BTreeSet<String> {
    let fault = load(&format!("{header}\nunknown = 1")).unwrap_err();
    fault.split_once("unknown key `unknown`").map(|it| spans(it.1)).unwrap_or_default()
}

/// The dotted names of the keys at or below `key`.
fn leaves(key: String) -> Vec<String> {
    let below = keys_under(&format!("[{key}]"));
    if below.is_empty() {
        return vec![key];
    }
    below.iter().flat_map(|name| leaves(format!("{key}.{name}"))).collect()
}

#[test]
fn the_manual_lists_exactly_the_keys() {
    let mut keys: BTreeSet<_> = keys_under("").into_iter().flat_map(leaves).collect();
    assert!(keys.remove(PROBE));
    keys.extend(keys_under(&format!("[[{PROBE}]]")));
    assert_documented(&keys, &first_column(PAGE, "Key"), PAGE);
}

#[test]
fn each_default_in_the_manual_is_the_real_one() {
    let rows = rows(PAGE, "Key").into_iter().filter(|row| row.len() == 4);
    let settings = rows.filter_map(|row| {
        let default = captures("^`([^`]+)`", &row[2]).pop_first()?;
        Some(format!("{} = {default}", row[0].trim_matches('`')))
    });
    let settings: Vec<_> = settings.collect();
    assert!(settings.contains(&"limits.series = 2000".into()), "{settings:?}");
    for setting in settings {
        assert!(load(&setting) == Ok(Config::default()), "{setting}: {:?}", load(&setting).err());
    }
}
