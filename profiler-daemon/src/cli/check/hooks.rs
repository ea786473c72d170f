//! The findings on a mode that works: a line for each group of hooks and for each site probe.

use super::report::{Report, Status};
use crate::{probe::Group, snapshot::Hook};

const SITES: &str = "probe";

pub(super) fn add_mode(report: &mut Report, mode: &str, hooks: &[Hook], disabled: &[Group]) {
    let attached = hooks.iter().filter(|hook| hook.group != SITES && hook.failure.is_none());
    report.add(mode, Status::Ok, count(attached.count()));
    for group in Group::ALL {
        let name = group.name();
        let (status, detail) = if disabled.contains(&group) {
            (Status::Off, "disabled under [hooks]".into())
        } else {
            judge(mode, name, hooks)
        };
        report.add(&format!("{mode}:{name}"), status, detail);
    }
}

pub(super) fn add_sites(report: &mut Report, hooks: &[Hook]) {
    for Hook { name, mode, failure, .. } in hooks.iter().filter(|hook| hook.group == SITES) {
        match failure {
            None => report.add(name, Status::Ok, format!("attaches by {mode}")),
            Some(cause) => report.add(
                name,
                Status::Warn,
                format!("{cause}; correct or remove its [[probe]] table"),
            ),
        }
    }
}

fn judge(mode: &str, group: &str, hooks: &[Hook]) -> (Status, String) {
    let own = || hooks.iter().filter(|hook| hook.group == group);
    let failed: Vec<_> = own()
        .filter_map(|hook| Some(format!("{} fails: {}", hook.name, hook.failure.as_ref()?)))
        .collect();
    match (own().count(), failed.is_empty()) {
        (0, _) => (Status::Warn, format!("{mode} mode cannot see this; fentry mode can")),
        (all, true) => (Status::Ok, count(all)),
        (_, false) => (
            Status::Warn,
            format!(
                "{}; report this with the kernel's version, or add \"{group}\" to `disabled` under [hooks]",
                failed.join("; ")
            ),
        ),
    }
}

fn count(hooks: usize) -> String {
    if hooks == 1 { "1 hook attaches".into() } else { format!("{hooks} hooks attach") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_group_and_site_probe_gets_the_line_that_its_hooks_call_for() {
        let hooks = [
            ("vfs_read", "read_write", None),
            ("vfs_write", "read_write", None),
            ("aio_read", "aio", Some("no function")),
            ("aio_write", "aio", Some("refused")),
            ("aio_complete", "aio", None),
            ("probe:good", "probe", None),
            ("probe:bad", "probe", Some("no symbol")),
        ]
        .map(|(name, group, failure)| Hook {
            name: name.into(),
            group,
            mode: "uprobe",
            failure: failure.map(String::from),
        });
        let mut report = Report::default();
        add_mode(&mut report, "m", &hooks, &[Group::Cache]);
        add_sites(&mut report, &hooks);

        assert_eq!(report.checks.len(), 1 + Group::ALL.len() + 2);
        for (name, status, start) in [
            ("m", Status::Ok, "3 hooks attach"),
            ("m:read_write", Status::Ok, "2 hooks attach"),
            (
                "m:aio",
                Status::Warn,
                "aio_read fails: no function; aio_write fails: refused; report",
            ),
            ("m:fault", Status::Warn, "m mode cannot see this"),
            ("m:cache", Status::Off, "disabled"),
            ("probe:good", Status::Ok, "attaches by uprobe"),
            ("probe:bad", Status::Warn, "no symbol; correct"),
        ] {
            let finding = report.checks.iter().find(|it| it.name == name).unwrap();
            assert_eq!(finding.status, status, "{name}");
            assert!(finding.detail.starts_with(start), "{name}: {}", finding.detail);
        }
    }
}
