//! Which keys a running daemon can change, and which take a restart.

use super::{
    history::History,
    hooks::Hooks,
    keys::{Config, Limits, Metrics},
    producer::Producer,
    scope::Exclude,
    site::Site,
};

/// Each `restart` key of a table, and whether it differs. A key that is in neither list does not compile.
macro_rules! compare {
    ($old:expr, $new:expr, $prefix:literal, $table:ident { restart: [$($key:ident),*], other: [$($other:ident),*] }) => {{
        let $table { $($key,)* $($other: _,)* } = &$old;
        vec![$((concat!($prefix, stringify!($key)), *$key != $new.$key)),*]
    }};
}

impl Config {
    /// The keys that `new` changes, and that a daemon which started with `self` cannot.
    pub fn needs_restart(&self, new: &Self) -> Vec<&'static str> {
        // The probes are compiled to pass over pipes, sockets and devices, or not to.
        let lacks_special_files =
            !new.probe_settings().special_files.is_subset(&self.probe_settings().special_files);
        let special_key = match new.include.special == self.include.special {
            true => "include.fstypes",
            false => "include.special",
        };
        let keys = [
            compare!(
                self,
                new,
                "",
                Config {
                    restart: [
                        http,
                        ldms,
                        socket,
                        state_dir,
                        attach,
                        cgroup,
                        tag,
                        munge_socket,
                        probe
                    ],
                    other: [
                        interval, include, exclude, hooks, cache, gpus, history, limits, metrics,
                        producer, site, web, workloads
                    ]
                }
            ),
            vec![(special_key, lacks_special_files)],
            compare!(
                self.exclude,
                new.exclude,
                "exclude.",
                Exclude { restart: [cgroups], other: [mounts, fstypes] }
            ),
            compare!(
                self.site,
                new.site,
                "site.",
                Site {
                    restart: [url, ca_file, token_file, cert_file, key_file, interval],
                    other: []
                }
            ),
            compare!(self.hooks, new.hooks, "hooks.", Hooks { restart: [disabled], other: [] }),
            compare!(
                self.history,
                new.history,
                "history.",
                History { restart: [enabled, max_age, max_size, cluster], other: [file_names] }
            ),
            compare!(
                self.limits,
                new.limits,
                "limits.",
                Limits { restart: [], other: [series, keep_finished] }
            ),
            compare!(
                self.metrics,
                new.metrics,
                "metrics.",
                Metrics { restart: [all_buckets], other: [] }
            ),
            compare!(
                self.producer,
                new.producer,
                "producer.",
                Producer {
                    restart: [
                        name,
                        component_id,
                        sampler_ops,
                        extra_sets,
                        auth,
                        secret_file,
                        aggregator_accounts,
                        allow_unauthenticated,
                        uid,
                        gid,
                        perm
                    ],
                    other: []
                }
            ),
        ];
        keys.concat().into_iter().filter_map(|(key, differs)| differs.then_some(key)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn needs_restart(old: &str, new: &str) -> Vec<&'static str> {
        let [old, new] = [old, new].map(|text| toml::from_str::<Config>(text).unwrap());
        old.needs_restart(&new)
    }

    #[test]
    fn only_changed_keys_that_cannot_reload_are_named() {
        let new = "http = '127.0.0.1:1'\nldms = '127.0.0.1:9477'\ninterval = '5s'\n\
            exclude = { mounts = ['/a'], cgroups = ['/b'] }\nproducer.gid = 7\nlimits.series = 9";
        assert_eq!(needs_restart("", new), ["http", "exclude.cgroups", "producer.gid"]);
        assert!(needs_restart(new, new).is_empty());
    }

    #[test]
    fn a_new_type_of_pipes_sockets_or_devices_takes_a_restart() {
        let pipes = "include.special = ['pipefs']";
        assert_eq!(needs_restart("", pipes), ["include.special"]);
        assert_eq!(needs_restart("", "include.fstypes = ['devtmpfs']"), ["include.fstypes"]);
        assert!(needs_restart("", "include.special = ['proc']").is_empty());
        assert_eq!(needs_restart(pipes, "include.special = ['sockfs']"), ["include.special"]);
        assert!(needs_restart(pipes, "").is_empty());
    }
}
