//! Relative links and their anchors.

use std::{collections::BTreeSet, path::Path};

use super::{assert_documented, captures, pages, prose, root, rows, set};

/// A heading's anchor, as GitHub makes it.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|&it| it.is_alphanumeric() || " -_".contains(it));
    String::from_iter(kept).to_lowercase().replace(' ', "-")
}

fn targets(text: &str) -> BTreeSet<String> {
    let inline = captures(r"\]\(([^)\s]+)", text);
    let defined = captures(r"(?m)^\[[^\]]+\]: +(\S+)", text);
    inline.into_iter().chain(defined).filter(|target| !target.contains("://")).collect()
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        for target in targets(&prose(&page)) {
            let (file, wanted) = target.split_once('#').unwrap_or((&target, ""));
            let path = match file {
                "" => page.clone().into(),
                _ => Path::new(&page).with_file_name(file),
            };
            let has_heading = || {
                let headings = captures("(?m)^#+ (.+)", &prose(path.to_str().unwrap()));
                headings.iter().any(|heading| anchor(heading) == wanted)
            };
            if !(root().join(&path).exists() && (wanted.is_empty() || has_heading())) {
                broken.push(format!("{page}: {target}"));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_readmes_table_has_every_page() {
    let listed = rows("README.md", "Page").into_iter().flat_map(|row| targets(&row[0]));
    let pages = pages().into_iter().filter(|page| page != "README.md");
    assert_documented(&set(pages), &set(listed), "the README's table of pages");
}
