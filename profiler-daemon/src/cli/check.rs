//! `iolens check`: what this kernel and configuration support, with a remedy for each lack.

mod gpus;
mod history;
mod hooks;
mod report;
mod site;
mod web;

use std::io::{self, Write};

use anyhow::ensure;
use profiler_records::text::terminal::inert;

use self::report::{Finding, Report, Status};
use crate::{
    config::{Config, Flags},
    identity::{self, Hierarchies},
    probe::{self, Attach, Probe},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    flags: Flags,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let mut report = Report::default();
    let config = check_configuration(&mut report, &args.flags);
    web::add(&mut report, &config);
    match config.ldms_settings() {
        Ok(_) => report.add("ldms", Status::Ok, "its address and authentication fit"),
        Err(error) => report.add("ldms", Status::Fail, format!("{error:#}")),
    }
    history::add(&mut report, &config);
    site::add(&mut report, &config);
    for doubt in config.sampler_settings().tuning.mounts.doubts(identity::root()) {
        report.add("mounts", Status::Warn, doubt);
    }
    let btf = report.require("btf", probe::check_btf(), "describes all that the probes read");
    let privileges =
        report.require("privileges", probe::check_privileges(), "enough to load the probes");
    if btf && privileges {
        check_modes(&mut report, config.probe_settings());
    }
    check_cgroups(&mut report, &config.probe_settings());
    gpus::add(&mut report, &config);

    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&report)?)?;
    } else {
        for Finding { name, status, detail } in &report.checks {
            let status = ["ok", "off", "warn", "FAIL"][*status as usize];
            writeln!(out, "{status:<5} {name:<21} {}", inert(detail))?;
        }
    }
    let failed: Vec<_> =
        report.checks.iter().filter(|it| it.status == Status::Fail).map(|it| &*it.name).collect();
    ensure!(
        failed.is_empty(),
        "the daemon would not start; mend what failed: {}",
        failed.join(", ")
    );
    Ok(())
}

/// Goes on with the defaults if the configuration is bad, so that one run shows every lack.
fn check_configuration(report: &mut Report, flags: &Flags) -> Config {
    let loaded = flags.load();
    let (status, detail) = match (&loaded, flags.file()) {
        (Ok(_), Some(file)) => (Status::Ok, file.display().to_string()),
        (Ok(_), None) => (Status::Ok, "no file, so the defaults and flags apply".into()),
        (Err(error), _) => (Status::Fail, format!("{error:#}")),
    };
    report.add("configuration", status, detail);
    loaded.unwrap_or_default()
}

/// Really attaches the probes in each mode, for a moment.
fn check_modes(report: &mut Report, mut settings: probe::Settings) {
    if settings.cgroups.is_empty() {
        // No such cgroup exists, so the check watches nobody.
        settings.cgroups.push(format!("/iolens-check-{}", std::process::id()));
    }
    let attach = |attach| Probe::attach(&probe::Settings { attach, ..settings.clone() });
    // Site probes are judged in the mode that the daemon would use.
    let own = attach(settings.attach).map(|probe| (probe.mode(), probe.hooks()));
    let own_mode = own.as_ref().ok().map(|(mode, _)| *mode);
    let modes = [
        ("fentry", Attach::Fentry),
        ("kprobe", Attach::Kprobe),
        ("tracepoint", Attach::Tracepoint),
    ];
    // kprobe mode is of interest only where it is used.
    let modes = modes.into_iter().filter(|&(name, mode)| {
        mode != Attach::Kprobe || mode == settings.attach || own_mode == Some(name)
    });
    let results = Vec::from_iter(modes.map(|(name, mode)| {
        let known =
            own.as_ref().ok().filter(|(own, _)| *own == name).map(|(_, hooks)| Ok(hooks.clone()));
        (name, mode, known.unwrap_or_else(|| attach(mode).map(|probe| probe.hooks())))
    }));
    let none_works = results.iter().all(|(_, _, result)| result.is_err());
    for (name, attach, result) in results {
        match result {
            Ok(hooks) => hooks::add_mode(report, name, &hooks, &settings.disabled),
            Err(error) if none_works || attach == settings.attach => {
                report.add(name, Status::Fail, error.to_string())
            }
            Err(error) => report.add(name, Status::Warn, error.to_string()),
        }
    }
    hooks::add_sites(report, own.as_ref().map_or(&[], |(_, hooks)| hooks));
}

fn check_cgroups(report: &mut Report, settings: &probe::Settings) {
    let hierarchies = Hierarchies::find(identity::root()).unwrap_or_default();
    let Some(layout) = hierarchies.layout() else {
        let detail = "no hierarchy's root is mounted here, as in a cgroup namespace; run iolens in the host's, or mount the host's /sys/fs/cgroup";
        return report.add("cgroups", Status::Warn, detail);
    };
    report.add("cgroups", Status::Ok, layout);
    for path in settings.cgroups.iter().filter(|path| !hierarchies.contain(path)) {
        let detail = format!(
            "{path} does not exist, and is watched once it does; compare it with /proc/PID/cgroup"
        );
        report.add("cgroups", Status::Warn, detail);
    }
}
