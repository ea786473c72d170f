# promtool test rules deploy/prometheus/tests/rules.yml
rule_files: [../rules.yml]
evaluation_interval: 1m

tests:
  - name: totals on a node that is always scraped
    interval: 1m
    input_series:
      - { series: 'iolens_build_info{instance="a"}', values: 1x20 }
      - { series: 'iolens_bytes_total{instance="a", job_id="short", op="write"}', values: _x12 700x4 stale }
      - { series: 'iolens_bytes_total{instance="a", job_id="old", op="write"}', values: 9000+10x20 }
      - { series: 'iolens_bytes_total{instance="a", job_id="restarted", op="write"}', values: 500x11 600 30 50x6 }
      - { series: 'iolens_bytes_total{instance="a", job_id="twice", op="write"}', values: _x11 40 40 stale _ 40 40 stale }
      - { series: 'iolens_ops_total{instance="a", job_id="short", op="write"}', values: _x12 7x4 stale }
      - { series: 'iolens_ops_total{instance="a", job_id="short", op="open"}', values: _x12 2x4 stale }
      - { series: 'iolens_ops_total{instance="a", job_id="short", op="stat"}', values: _x13 3x3 stale }
      - { series: 'iolens_ops_total{instance="a", job_id="short", op="seek"}', values: _x12 100x4 stale }
      - { series: 'iolens_ops_total{instance="a", job_id="short", op="getxattr"}', values: _x12 20x4 stale }
      - { series: 'iolens_ops_total{instance="a", job_id="short", op="lock"}', values: _x12 100x4 stale }
    promql_expr_test:
      - expr: sum_over_time(cluster:iolens_bytes:increase[10m])
        eval_time: 20m30s
        exp_samples:
          - { labels: '{job_id="short", op="write"}', value: 700 }
          - { labels: '{job_id="old", op="write"}', value: 100 }
          - { labels: '{job_id="restarted", op="write"}', value: 150 }
          - { labels: '{job_id="twice", op="write"}', value: 80 }
      - expr: sum_over_time(cluster:iolens_calls:increase[10m])
        eval_time: 20m30s
        exp_samples:
          - { labels: '{job_id="short", op="write"}', value: 7 }
          - { labels: '{job_id="short", op="metadata"}', value: 25 }

  - name: what came before the first scrape is left out, and an outage counts nothing twice
    interval: 1m
    input_series:
      - { series: 'up{instance="a"}', values: 1 1 0x19 1 1 }
      - { series: 'iolens_build_info{instance="a"}', values: 1 1 stale _x19 1 1 }
      - { series: 'iolens_bytes_total{instance="a", job_id="long", op="read"}', values: 9000 9010 stale _x19 9300 9310 }
      - { series: 'iolens_ops_total{instance="a", job_id="long", op="read"}', values: 900 901 stale _x19 930 931 }
      - { series: 'iolens_bytes_total{instance="a", job_id="meanwhile", op="read"}', values: _x22 55 55 }
    promql_expr_test:
      - expr: sum_over_time(cluster:iolens_bytes:increase[1h])
        eval_time: 23m
        exp_samples:
          - { labels: '{job_id="long", op="read"}', value: 310 }
          - { labels: '{job_id="meanwhile", op="read"}', value: 55 }
      - expr: sum_over_time(cluster:iolens_calls:increase[1h])
        eval_time: 23m
        exp_samples:
          - { labels: '{job_id="long", op="read"}', value: 31 }

  - name: a node that is no longer a target leaves nothing behind
    interval: 1m
    input_series:
      - { series: 'up{instance="a"}', values: 1 0 0 stale }
      - { series: 'iolens_build_info{instance="a"}', values: 1 stale }
      - { series: 'iolens_bytes_total{instance="a", op="read"}', values: 5 stale }
      - { series: 'iolens_ops_total{instance="a", op="read"}', values: 1 stale }
    promql_expr_test:
      - expr: count({__name__=~"workload:.*:seen"})
        eval_time: 2m
        exp_samples: [{ labels: "{}", value: 4 }]
      - expr: count({__name__=~"workload:.*"})
        eval_time: 3m
        exp_samples: []
