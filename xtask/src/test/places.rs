//! Where the node tests run, and which tests run where.

use std::{env, time::Duration};

use anyhow::{Result, bail};

use crate::guest::{Cgroups, Guest};
use crate::setup::Kernel;

pub struct Place {
    pub name: &'static str,
    /// `None` is this machine.
    pub guest: Option<Guest>,
    /// Whether it runs only if it is named, or with `--every-kernel`.
    pub on_request: bool,
    /// Whether it runs only if it is named.
    pub by_name: bool,
    /// The environment variable that names a build which its tests need.
    pub needs: Option<&'static str>,
}

impl Place {
    const fn host(name: &'static str) -> Self {
        Self { name, guest: None, on_request: false, by_name: false, needs: None }
    }

    const fn guest(name: &'static str, guest: Guest) -> Self {
        Self { guest: Some(guest), ..Self::host(name) }
    }

    const fn on_request(kernel: Kernel) -> Self {
        Self { on_request: true, ..Self::guest(kernel.series, Guest::new(kernel)) }
    }

    /// The variable that it needs, if that is not set.
    pub fn lacks(&self) -> Option<&'static str> {
        self.needs.filter(|name| env::var_os(name).is_none_or(|path| path.is_empty()))
    }

    /// Whether the test with the full name `test` runs here.
    pub fn runs(&self, test: &str) -> Result<bool> {
        let places = of(test)?;
        let shared = route(test).is_none_or(|module| module == "on_guests");
        Ok(places.contains(&self.name) || self.on_request && shared)
    }

    /// Whether a test that runs here is among those that a plain `cargo xtask test` takes.
    pub fn runs_usually(&self, test: &str) -> bool {
        match self.guest {
            Some(_) if self.needs.is_none() => USUAL_IN_GUESTS
                .iter()
                .any(|&(start, it)| it == self.name && test.starts_with(start)),
            _ => !LONG_TRIALS.iter().any(|start| test.starts_with(start)),
        }
    }
}

pub const LDMS: Place = Place { needs: Some("IOLENS_LDMS"), ..Place::host("ldms") };

/// Each guest boots once, and only if it has a test to run. They start in this order, so the longest come first.
pub const PLACES: &[Place] = &[
    Place::host("host"),
    LDMS,
    Place { needs: Some("IOLENS_SPARK"), ..Place::host("spark") },
    // The trials of blame. Each takes over half an hour, and would be disturbed by any other test.
    Place {
        by_name: true,
        ..Place::guest(
            "nfs",
            Guest { timeout: Duration::from_secs(7200), ..Guest::new(Kernel::V6_12) },
        )
    },
    Place { by_name: true, ..Place::host("disk") },
    Place::on_request(Kernel::V7_3),
    Place::on_request(Kernel::V6_18),
    Place::on_request(Kernel::V5_10),
    Place::guest("6.12", Guest::new(Kernel::V6_12)),
    Place::guest("systemd", Guest { systemd: true, ..Guest::new(Kernel::V6_12) }),
    Place::guest("6.1", Guest::new(Kernel::V6_1)),
    Place { needs: Some("IOLENS_LUSTRE"), ..Place::guest("lustre", Guest::new(Kernel::V6_12)) },
    Place::guest("v1", Guest { cgroups: Cgroups::V1, ..Guest::new(Kernel::V6_1) }),
    Place::guest("preempt", Guest { preempt: true, ..Guest::new(Kernel::V6_12) }),
];

const USUAL: &[&str] = &["host", "6.1", "6.12"];

/// Tests that depend little on the kernel. A guest is slow to start each daemon, so one will do, or none.
const ONE_GUEST: &[(&str, &[&str])] = &[
    ("cache::a_cold_file", &["host", "6.12"]),
    ("counts::series_past_the_cap", &["host", "6.1"]),
    ("errors::failed_calls", &["host", "6.12"]),
    ("files::each_", &["host", "6.1"]),
    ("hooks::groups_that_are_switched_off", &["host", "6.1"]),
    ("lifecycle::sigterm", &["host", "6.12"]),
    ("metadata::known_calls", &["host", "6.12"]),
    ("mounts::odd_mount_points", &["host", "6.12"]),
    ("mounts::the_configuration_chooses", &["host", "6.1"]),
    ("operations::each_call", &["host", "6.1"]),
    ("operations::on_guests", &["6.12"]),
    ("outputs::ls_and_hist", &["host", "6.12"]),
    ("paths::on_guests", &["6.1"]),
    ("paths::tracepoint_mode", &["host", "6.1"]),
    ("runs::an_archive", &["host", "6.1"]),
    ("scope::io_outside", &["host", "6.12"]),
    ("series::a_cgroup_that_is_made_again", &["host", "6.12"]),
];

/// All guests' tests take half an hour of two slow cores. These reach each mode, two
/// builds of the probes, both kinds of cgroup, and Slurm.
const USUAL_IN_GUESTS: &[(&str, &str)] = &[
    ("errors::failed_calls", "6.12"),
    ("fio::every_engine", "6.12"),
    ("preemption::", "preempt"),
    ("series::on_v1", "v1"),
    ("slurm::", "systemd"),
];

/// Each takes a minute or more.
const LONG_TRIALS: &[&str] = &[
    "faults::on_host::a_daemon_stopped_for_a_minute",
    "records::on_host::fifteen_hundred_short_jobs",
    "records::on_host::five_thousand_quick_marks",
    "records::on_host::nineteen_jobs",
    "records::on_host::one_users_thousands_of_phases",
    "series::on_host::five_thousand_brief_cgroups",
];

/// A test inside a module of one of these names runs in these places instead. The innermost decides.
const ROUTES: &[(&str, &[&str])] = &[
    ("on_host", &["host"]),
    ("on_guests", &["6.1", "6.12"]),
    ("on_6_1", &["6.1"]),
    ("on_6_12", &["6.12"]),
    ("on_v1", &["v1"]),
    ("on_v1_and_v2", &["v1", "6.12"]),
    ("on_systemd", &["systemd"]),
    ("on_preempting", &["preempt", "7.3"]),
    ("on_lustre", &["lustre"]),
    ("on_ldms", &["ldms"]),
    ("on_spark", &["spark"]),
    ("on_disk", &["disk"]),
    ("on_nfs", &["nfs"]),
];

fn route(test: &str) -> Option<&str> {
    test.rsplit("::").skip(1).find(|module| module.starts_with("on_"))
}

/// The places that the tables give for a test.
fn of(test: &str) -> Result<&'static [&'static str]> {
    if let Some((_, places)) = ONE_GUEST.iter().find(|(start, _)| test.starts_with(start)) {
        return Ok(places);
    }
    let Some(module) = route(test) else { return Ok(USUAL) };
    match ROUTES.iter().find(|(name, _)| *name == module) {
        Some((_, places)) => Ok(places),
        None => bail!(
            "{test}: the module `{module}` names no place; rename it or add it to {}",
            file!()
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_module_decides() {
        assert_eq!(of("slurm::on_guests::on_v1::counts").unwrap(), ["v1"]);
    }

    #[test]
    fn a_tests_own_name_does_not_route_it() {
        assert_eq!(of("counts::on_host").unwrap(), USUAL);
    }

    #[test]
    fn kernels_on_request_share_what_is_not_for_one_kernel() {
        let places = |test| -> Vec<_> {
            PLACES.iter().filter(|place| place.runs(test).unwrap()).map(|it| it.name).collect()
        };
        assert_eq!(places("a::b"), ["host", "7.3", "6.18", "5.10", "6.12", "6.1"]);
        assert_eq!(places("a::on_guests::b"), ["7.3", "6.18", "5.10", "6.12", "6.1"]);
        assert_eq!(places("a::on_6_12::b"), ["6.12"]);
        assert_eq!(places("a::on_preempting::b"), ["7.3", "preempt"]);
    }

    #[test]
    fn a_misspelt_place_is_an_error() {
        assert!(of("counts::on_guest::counts").is_err());
    }

    #[test]
    fn every_route_leads_to_places_that_exist() {
        for route in ROUTES.iter().chain(ONE_GUEST).map(|(_, route)| *route).chain([USUAL]) {
            assert!(!route.is_empty());
            assert!(
                route.iter().all(|name| PLACES.iter().any(|place| place.name == *name)),
                "{route:?}"
            );
        }
    }
}
