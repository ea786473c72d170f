//! What `--help` tells a newcomer.

use crate::support::{iolens, text};

fn help(words: &[&str]) -> String {
    text(&iolens(words).arg("--help").output().unwrap().stdout).into()
}

#[test]
fn users_commands_come_first_and_each_has_examples_that_parse() {
    let whole = help(&[]);
    let listed = whole.lines().skip_while(|line| *line != "Commands:").skip(1);
    let first = Vec::from_iter(listed.filter_map(|it| it.split_whitespace().next()).take(7));
    assert_eq!(first, ["run", "report", "jobs", "mark", "compare", "collect", "export"]);

    for page in
        first.iter().chain(&["stats", "blame"]).map(|name| help(&[name])).chain([whole.clone()])
    {
        let (_, examples) = page.split_once("\nExamples:\n").expect(&page);
        for line in examples.lines() {
            let words = line.split('#').next().unwrap().split_whitespace();
            let parsed = iolens::cli::definition()
                .try_get_matches_from(words.skip_while(|word| *word != "iolens"));
            assert!(parsed.is_ok(), "{line}: {}", parsed.unwrap_err());
        }
    }
}
