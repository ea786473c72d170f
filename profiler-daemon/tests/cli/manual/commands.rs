//! Commands and flags, as the binary's own help lists them.

use std::collections::{BTreeMap, BTreeSet};

use super::{captures, pages, prose, read, rows, set, spans};
use crate::support::{iolens, text};

/// The flags of `iolens WORDS` and of each command below it, by the command. A flag goes by its
/// long name if it has one.
fn commands(words: &[&str]) -> BTreeMap<String, BTreeSet<String>> {
    let output = iolens(&["help"]).args(words).output().unwrap();
    let help = text(&output.stdout);
    let flags = captures(r"(?m)^ {2,6}(?:-\w, )?(--?\w[\w-]*)", help);
    assert!(flags.contains("--help"), "{words:?}: {help}");
    let name = ["iolens"].iter().chain(words).copied().collect::<Vec<_>>().join(" ");
    let mut all = BTreeMap::from([(name, &flags - &set(["--help", "--version"]))]);
    let list = help.split("\n\n").find(|part| part.starts_with("Commands:")).unwrap_or_default();
    for below in captures(r"(?m)^  (\S+)", list).iter().filter(|it| *it != "help") {
        all.extend(commands(&[words, &[below]].concat()));
    }
    all
}

/// The flags in the text's code spans, not counting the examples in fenced blocks.
fn flags_in(text: &str) -> BTreeSet<String> {
    spans(text).iter().flat_map(|span| captures(r"(?:^|[ \[])(--?[a-zA-Z][\w-]*)", span)).collect()
}

#[test]
fn each_command_has_a_page_that_names_it_and_all_its_flags() {
    let commands = commands(&[]);
    assert!(commands["iolens ls"].contains("-l") && commands["iolens hist"].contains("--by"));
    let mut lacking = Vec::new();
    for (command, flags) in &commands {
        let own = if command == "iolens" { flags.clone() } else { flags - &commands["iolens"] };
        let texts = pages().into_iter().map(|page| (prose(&page), page));
        let naming = texts.filter(|(text, _)| {
            spans(text).iter().any(|span| format!("{span} ").starts_with(&format!("{command} ")))
        });
        match naming.map(|(text, page)| (&own - &flags_in(&text), page)).min_by_key(|it| it.0.len())
        {
            None => lacking.push(format!("no page names `{command}`")),
            Some((missing, _)) if missing.is_empty() => {}
            Some((missing, page)) => lacking.push(format!("`{command}` in {page}: {missing:?}")),
        }
    }
    assert_eq!(lacking, [""; 0]);
}

#[test]
fn the_manual_shows_no_command_or_flag_that_does_not_exist() {
    let commands = commands(&[]);
    let flags: BTreeSet<_> = commands.values().flatten().cloned().collect();
    for page in pages() {
        for command in captures(r"(?m)(?:`|^\$ |^sudo |/release/)(iolens [a-z]+)", &read(&page)) {
            let exists = commands.contains_key(&command) || command == "iolens help";
            assert!(exists, "{page} has `{command}`");
        }
        let keys = rows(&page, "Key").into_iter().filter(|row| row.len() == 4);
        let cells = rows(&page, "Flag").into_iter().map(|row| row[0].clone());
        for cell in cells.chain(keys.map(|row| row[1].clone())) {
            let long = flags_in(&cell).into_iter().filter(|flag| flag.starts_with("--"));
            assert!(BTreeSet::from_iter(long).is_subset(&flags), "{page} has {cell}");
        }
    }
}
