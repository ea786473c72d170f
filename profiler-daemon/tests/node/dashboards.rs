//! Every query of the Grafana dashboards, against a real Prometheus that scraped two daemons.

mod cluster;
mod grafana;
mod panels;

mod on_host {
    use regex_lite::Regex;

    use super::cluster::{Cluster, SHORT_JOB};
    use super::grafana::{Dashboard, Viewer};
    use super::panels;
    use crate::harness::{Prometheus, scratch, wait_for};

    const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/prometheus");
    const TOTALS: &str = "workload:iolens_bytes:increase";

    fn config(cluster: &Cluster) -> String {
        let scrapes = cluster.targets().map(|(name, address, detail)| {
            format!(
                "- {{job_name: {detail}, params: {{detail: [{detail}]}}, \
                 static_configs: [{{targets: ['{address}'], labels: {{instance: {name}}}}}]}}\n"
            )
        });
        format!(
            "global: {{scrape_interval: 1s, evaluation_interval: 1s}}\n\
             rule_files: ['{RULES}/rules.yml', '{RULES}/alerts.yml']\n\
             scrape_configs:\n{}",
            String::from_iter(scrapes)
        )
    }

    /// When the rules last recorded totals.
    fn evaluated(prometheus: &Prometheus) -> f64 {
        prometheus.wait_for(&format!("max(timestamp({TOTALS}))"))[0].values[0]
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn every_dashboard_query_returns_what_the_jobs_did_even_one_between_two_scrapes() {
        let (mut cluster, folder) = (Cluster::start(), scratch());
        let prometheus = Prometheus::start(folder.path(), &config(&cluster));
        let scraped = |cluster: &Cluster| {
            let calls: u64 = cluster.facts.iter().map(|fact| fact.calls).sum();
            prometheus.wait_for(&format!("sum(iolens_ops_total) == {calls}"));
        };
        // Two rules for each of two nodes. Totals begin once a node is known.
        prometheus.wait_for(r#"count({__name__=~"workload:.*:seen", op=""}) == 4"#);

        let _stuck = cluster.get_stuck();
        cluster.run_lasting_work();
        scraped(&cluster);
        cluster.run_lasting_work();
        cluster.run_short_job();
        scraped(&cluster);

        let dashboards = Dashboard::all();
        let check = || {
            // Prometheus 2 puts a sample that lies on a step's boundary into both steps.
            let viewer = Viewer { prometheus: &prometheus, now: evaluated(&prometheus) + 0.5 };
            dashboards.iter().try_for_each(|it| panels::check(it, &viewer, &cluster.facts))
        };
        wait_for("the dashboards to be right", check);
        let later = evaluated(&prometheus) + 1.5;
        prometheus.wait_for(&format!("timestamp({TOTALS}) > {later}"));
        wait_for("the dashboards to stay right", check);

        // The short job is one that increase() cannot see.
        let naive = format!(r#"increase(iolens_bytes_total{{job_id="{SHORT_JOB}"}}[10m])"#);
        let naive: Vec<_> = prometheus.query(&naive).iter().map(|it| it.values[0]).collect();
        assert_eq!(naive, [0.0, 0.0]);

        let rules = prometheus.api("rules", &[]);
        for group in rules["groups"].as_array().unwrap() {
            for rule in group["rules"].as_array().unwrap() {
                assert_eq!(rule["health"], "ok", "{rule}");
            }
        }
        // Whether runs of a probe are skipped depends on the kernel and its load.
        assert_eq!(prometheus.query(r#"ALERTS{reason!="preempted"}"#).len(), 0, "{rules}");
        the_manuals_queries_run(&prometheus);
    }

    fn the_manuals_queries_run(prometheus: &Prometheus) {
        let block = Regex::new("(?s)```promql\n(.*?)```").unwrap();
        for page in [
            include_str!("../../../docs/metrics.md"),
            include_str!("../../../docs/monitoring.md"),
            include_str!("../../../docs/troubleshooting.md"),
        ] {
            for query in block.captures(page).unwrap()[1].split("\n\n") {
                prometheus.query(query);
            }
        }
    }
}
