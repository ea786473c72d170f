# promtool test rules deploy/prometheus/tests/alerts.yml
# Each alert has a case where it fires and one where it stays quiet. The series that are missing
# from a firing case are those that must not fire either.
rule_files: [../rules.yml, ../alerts.yml]
group_eval_order: [iolens-totals, iolens-mounts, iolens-alerts, iolens-site-alerts]
evaluation_interval: 1m

tests:
  - name: a mount hangs on two nodes, while others are slow or wait for a lock
    interval: 1m
    input_series:
      - { series: 'iolens_oldest_pending_seconds{instance="a", mount="/nfs", fstype="nfs4", op="read"}', values: 0+60x6 0x3 }
      - { series: 'iolens_oldest_pending_seconds{instance="a", mount="/nfs", fstype="nfs4", op="open"}', values: 0+60x6 stale }
      - { series: 'iolens_oldest_pending_seconds{instance="b", mount="/nfs", fstype="nfs4", op="fcntl"}', values: 0+60x6 0x3 }
      - { series: 'iolens_oldest_pending_seconds{instance="a", mount="/slow", fstype="xfs", op="fsync"}', values: 90x10 }
      - { series: 'iolens_oldest_pending_seconds{instance="a", mount="/locks", fstype="xfs", op="lock"}', values: 600+60x10 }
    alert_rule_test:
      - eval_time: 2m
        alertname: IolensMountHung
        exp_alerts: []
      - eval_time: 5m
        alertname: IolensMountHung
        exp_alerts:
          - exp_labels: { severity: critical, mount: /nfs, fstype: nfs4 }
            exp_annotations:
              summary: Calls on "/nfs" have not returned for two minutes on 2 node(s).
      - eval_time: 8m
        alertname: IolensMountHung
        exp_alerts: []

  - name: latency jumps on one mount, while others are always slow, still fast, nearly idle or wait for locks
    interval: 1m
    input_series:
      # From 5 to 50 ms.
      - { series: 'iolens_mount_ops_total{mount="/jumps", op="write"}', values: 0+6000x60 }
      - { series: 'iolens_mount_latency_seconds_sum{mount="/jumps", op="write"}', values: 0+30x40 1500+300x19 }
      - { series: 'iolens_mount_ops_total{mount="/locks", op="lock"}', values: 0+6000x60 }
      - { series: 'iolens_mount_latency_seconds_sum{mount="/locks", op="lock"}', values: 0+30x40 1500+300x19 }
      - { series: 'iolens_mount_ops_total{mount="/locks", op="fcntl"}', values: 0+6000x60 }
      - { series: 'iolens_mount_latency_seconds_sum{mount="/locks", op="fcntl"}', values: 0+30x40 1500+300x19 }
      # From 50 to 100 ms.
      - { series: 'iolens_mount_ops_total{mount="/slow", op="write"}', values: 0+6000x60 }
      - { series: 'iolens_mount_latency_seconds_sum{mount="/slow", op="write"}', values: 0+300x40 12600+600x19 }
      # From 0.5 to 5 ms.
      - { series: 'iolens_mount_ops_total{mount="/fast", op="write"}', values: 0+6000x60 }
      - { series: 'iolens_mount_latency_seconds_sum{mount="/fast", op="write"}', values: 0+3x40 150+30x19 }
      # From 0.5 to 5 s, twice a minute.
      - { series: 'iolens_mount_ops_total{mount="/idle", op="write"}', values: 0+2x60 }
      - { series: 'iolens_mount_latency_seconds_sum{mount="/idle", op="write"}', values: 0+1x40 50+10x19 }
    alert_rule_test:
      - eval_time: 40m
        alertname: IolensLatencyJump
        exp_alerts: []
      - eval_time: 52m
        alertname: IolensLatencyJump
        exp_alerts:
          - exp_labels: { severity: warning, mount: /jumps, op: write }
            exp_annotations:
              summary: Each write on "/jumps" takes 50ms, over four times as long as before.

  - name: a job storms from two nodes and a login from one, while others are modest, brief, seek or use tmpfs
    interval: 1m
    input_series:
      - { series: 'iolens_build_info{instance="a"}', values: 1x15 }
      - { series: 'iolens_build_info{instance="b"}', values: 1x15 }
      - { series: 'iolens_ops_total{instance="a", job_id="1", container="py", mount="/s", op="stat"}', values: 0+180000x15 }
      - { series: 'iolens_ops_total{instance="b", job_id="1", container="py", mount="/s", op="open"}', values: 0+180000x15 }
      - { series: 'iolens_ops_total{instance="a", job_id="2", mount="/s", op="stat"}', values: 0+180000x15 }
      - { series: 'iolens_ops_total{instance="a", job_id="3", mount="/s", op="stat"}', values: 0x7 9000000x7 }
      - { series: 'iolens_ops_total{instance="a", job_id="4", mount="/s", op="seek"}', values: 0+900000x15 }
      - { series: 'iolens_ops_total{instance="a", job_id="5", mount="/t", fstype="tmpfs", op="stat"}', values: 0+900000x15 }
      - { series: 'iolens_ops_total{instance="a", cgroup="/login", mount="/s", op="stat"}', values: 0+360000x15 }
      - { series: 'iolens_ops_total{instance="a", cgroup="/cron", mount="/s", op="stat"}', values: 0+180000x15 }
      - { series: 'iolens_ops_total{instance="b", cgroup="/cron", mount="/s", op="stat"}', values: 0+180000x15 }
    alert_rule_test:
      - eval_time: 6m
        alertname: IolensMetadataStorm
        exp_alerts: []
      - eval_time: 13m
        alertname: IolensMetadataStorm
        exp_alerts:
          - exp_labels: { severity: warning, job_id: "1", container: py, mount: /s }
            exp_annotations:
              summary: Job "1" in container "py" makes over 5,000 metadata calls a second on "/s".
          - exp_labels: { severity: warning, instance: a, cgroup: /login, mount: /s }
            exp_annotations:
              summary: '"/login" on a makes over 5,000 metadata calls a second on "/s".'

  - name: a job and a container move a few bytes at a time, while others write pages, seldom or to tmpfs
    interval: 1m
    input_series:
      - { series: 'iolens_build_info{instance="a"}', values: 1x16 }
      - { series: 'iolens_build_info{instance="b"}', values: 1x16 }
      - { series: 'iolens_ops_total{instance="a", cgroup="/c", container="db\n\"x", mount="/s", op="read"}', values: 0+600000x16 }
      - { series: 'iolens_bytes_total{instance="a", cgroup="/c", container="db\n\"x", mount="/s", op="read"}', values: 0+4800000x16 }
      - { series: 'iolens_ops_total{instance="a", cgroup="/cron", mount="/s", op="read"}', values: 0+180000x16 }
      - { series: 'iolens_bytes_total{instance="a", cgroup="/cron", mount="/s", op="read"}', values: 0+180000x16 }
      - { series: 'iolens_ops_total{instance="b", cgroup="/cron", mount="/s", op="read"}', values: 0+180000x16 }
      - { series: 'iolens_bytes_total{instance="b", cgroup="/cron", mount="/s", op="read"}', values: 0+180000x16 }
      - { series: 'iolens_ops_total{instance="a", job_id="1", mount="/s", op="write"}', values: 0+600000x16 }
      - { series: 'iolens_bytes_total{instance="a", job_id="1", mount="/s", op="write"}', values: 0+60000000x16 }
      - { series: 'iolens_ops_total{instance="a", job_id="2", mount="/s", op="write"}', values: 0+600000x16 }
      - { series: 'iolens_bytes_total{instance="a", job_id="2", mount="/s", op="write"}', values: 0+2457600000x16 }
      - { series: 'iolens_ops_total{instance="a", job_id="3", mount="/s", op="write"}', values: 0+6000x16 }
      - { series: 'iolens_bytes_total{instance="a", job_id="3", mount="/s", op="write"}', values: 0+6000x16 }
      - { series: 'iolens_ops_total{instance="a", job_id="4", mount="/t", fstype="tmpfs", op="write"}', values: 0+600000x16 }
      - { series: 'iolens_bytes_total{instance="a", job_id="4", mount="/t", fstype="tmpfs", op="write"}', values: 0+600000x16 }
    alert_rule_test:
      - eval_time: 8m
        alertname: IolensSmallIO
        exp_alerts: []
      - eval_time: 16m
        alertname: IolensSmallIO
        exp_alerts:
          - exp_labels: { severity: warning, job_id: "1", mount: /s, op: write }
            exp_annotations:
              summary: Job "1" moves 100 bytes per write on "/s", over 5,000 times a second.
          - exp_labels: { severity: warning, instance: a, cgroup: /c, container: "db\n\"x", mount: /s, op: read }
            exp_annotations:
              summary: '"/c" on a in container "db\n\"x" moves 8 bytes per read on "/s", over 5,000 times a second.'

  - name: two nodes begin to lose calls, while old losses and a few preempted runs do not count
    interval: 1m
    input_series:
      - { series: 'iolens_lost_total{instance="a", reason="threads"}', values: 0x5 3x4 }
      - { series: 'iolens_lost_total{instance="a", reason="requests"}', values: 80x10 }
      - { series: 'iolens_lost_total{instance="a", reason="preempted"}', values: 0+50x10 }
      - { series: 'iolens_mount_ops_total{instance="a", op="read"}', values: 0+10000x10 }
      - { series: 'iolens_lost_total{instance="idle", reason="preempted"}', values: 0+5x10 }
      - { series: 'iolens_mount_ops_total{instance="idle", op="read"}', values: 0+10x10 }
      - { series: 'iolens_lost_total{instance="b", reason="preempted"}', values: 0x5 100+100x4 }
      - { series: 'iolens_mount_ops_total{instance="b", op="read"}', values: 0+1000x10 }
    alert_rule_test:
      - eval_time: 5m
        alertname: IolensEventsLost
        exp_alerts: []
      - eval_time: 10m
        alertname: IolensEventsLost
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, reason: threads }
            exp_annotations:
              summary: a could not count some calls (threads), so its figures are too low.
          - exp_labels: { severity: warning, instance: b, reason: preempted }
            exp_annotations:
              summary: b could not count some calls (preempted), so its figures are too low.

  - name: a hook is missing on one of two nodes until a restart
    interval: 1m
    input_series:
      - { series: 'iolens_hook_attached{instance="a", hook="aio_read", group="aio", mode="fentry"}', values: 0x6 1x3 }
      - { series: 'iolens_hook_attached{instance="b", hook="aio_read", group="aio", mode="fentry"}', values: 1x10 }
      - { series: 'iolens_hook_attached{instance="a", hook="vfs_read", group="read_write", mode="fentry"}', values: 1x10 }
    alert_rule_test:
      - eval_time: 6m
        alertname: IolensHookMissing
        exp_alerts:
          - exp_labels: { severity: warning, hook: aio_read, group: aio, mode: fentry }
            exp_annotations:
              summary: The hook aio_read is not attached on 1 node(s); `iolens check` there says why.
      - eval_time: 8m
        alertname: IolensHookMissing
        exp_alerts: []

  - name: two nodes cannot send for 20 minutes, while others fail now and then or are idle
    interval: 1m
    input_series:
      - { series: 'iolens_send_failures_total{instance="a"}', values: 0+4x20 80x9 }
      - { series: 'iolens_send_last_success_timestamp_seconds{instance="a"}', values: 0x20 1260+60x9 }
      - { series: 'iolens_send_failures_total{instance="b"}', values: 0+1x20 20x9 }
      - { series: 'iolens_send_last_success_timestamp_seconds{instance="b"}', values: 0x20 1260+60x9 }
      - { series: 'iolens_send_failures_total{instance="flaky"}', values: 0+1x30 }
      - { series: 'iolens_send_last_success_timestamp_seconds{instance="flaky"}', values: 0+60x30 }
      - { series: 'iolens_send_failures_total{instance="idle"}', values: 7x30 }
      - { series: 'iolens_send_last_success_timestamp_seconds{instance="idle"}', values: 0x30 }
    alert_rule_test:
      - eval_time: 12m
        alertname: IolensCannotSend
        exp_alerts: []
      - eval_time: 18m
        alertname: IolensCannotSend
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: 2 node(s) cannot send records to the site server; `iolens check` there says why.
      - eval_time: 22m
        alertname: IolensCannotSend
        exp_alerts: []

  - name: a node loses records once, while another lost some long ago
    interval: 1m
    input_series:
      - { series: 'iolens_send_lost_records_total{instance="a"}', values: 0x5 3x70 }
      - { series: 'iolens_send_lost_records_total{instance="b"}', values: 9x76 }
    alert_rule_test:
      - eval_time: 10m
        alertname: IolensRecordsLost
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: Records of a will never reach the site server, which refused them or was away for too long.
      - eval_time: 70m
        alertname: IolensRecordsLost
        exp_alerts: []

  - name: the server restarts and later stays down, while a node is down throughout
    interval: 1m
    input_series:
      - { series: 'up{job="iolens-site", instance="s"}', values: 1 0 0 1 0x10 }
      - { series: 'up{job="iolens", instance="a"}', values: 0x14 }
    alert_rule_test:
      - eval_time: 7m
        alertname: IolensSiteDown
        exp_alerts: []
      - eval_time: 10m
        alertname: IolensSiteDown
        exp_alerts:
          - exp_labels: { severity: critical, job: iolens-site, instance: s }
            exp_annotations:
              summary: The site server s cannot be scraped. If it is down, records wait on their nodes.

  - name: the server cannot store until room is made
    interval: 1m
    input_series:
      - { series: 'iolens_site_storing{instance="s"}', values: 1 0x7 1x3 }
    alert_rule_test:
      - eval_time: 7m
        alertname: IolensSiteNotStoring
        exp_alerts:
          - exp_labels: { severity: critical, instance: s }
            exp_annotations:
              summary: The site server s cannot store records, so they wait on their nodes; its log says why.
      - eval_time: 10m
        alertname: IolensSiteNotStoring
        exp_alerts: []

  - name: one disk is nearly full and one too small for its database, while others have room or hold one at its limit
    interval: 1m
    input_series:
      # 512 MiB free, with 1 GiB of 100 used.
      - { series: 'iolens_site_disk_free_bytes{instance="full"}', values: 536870912x12 }
      - { series: 'iolens_site_database_bytes{instance="full"}', values: 1073741824x12 }
      - { series: 'iolens_site_database_limit_bytes{instance="full"}', values: 107374182400x12 }
      # 4 GiB free, with 50 used.
      - { series: 'iolens_site_disk_free_bytes{instance="small"}', values: 4294967296x12 }
      - { series: 'iolens_site_database_bytes{instance="small"}', values: 53687091200x12 }
      - { series: 'iolens_site_database_limit_bytes{instance="small"}', values: 107374182400x12 }
      # 4 GiB free, with 99 used.
      - { series: 'iolens_site_disk_free_bytes{instance="steady"}', values: 4294967296x12 }
      - { series: 'iolens_site_database_bytes{instance="steady"}', values: 106300440576x12 }
      - { series: 'iolens_site_database_limit_bytes{instance="steady"}', values: 107374182400x12 }
      # 4 GiB free, with 1 used.
      - { series: 'iolens_site_disk_free_bytes{instance="young"}', values: 4294967296x12 }
      - { series: 'iolens_site_database_bytes{instance="young"}', values: 1073741824x12 }
      - { series: 'iolens_site_database_limit_bytes{instance="young"}', values: 107374182400x12 }
    alert_rule_test:
      - eval_time: 5m
        alertname: IolensSiteDiskLow
        exp_alerts: []
      - eval_time: 11m
        alertname: IolensSiteDiskLow
        exp_alerts:
          - exp_labels: { severity: warning, instance: full }
            exp_annotations:
              summary: The site server full has 512MiB of disk left; free some, or lower history.max_size.
          - exp_labels: { severity: warning, instance: small }
            exp_annotations:
              summary: The site server small has 4GiB of disk left; free some, or lower history.max_size.

  - name: judging stays behind on one server, while another catches up after an import
    interval: 1m
    input_series:
      - { series: 'iolens_site_unjudged_jobs{instance="s"}', values: 5000x40 }
      - { series: 'iolens_site_unjudged_jobs{instance="imported"}', values: 20000-1000x19 200x20 }
    alert_rule_test:
      - eval_time: 20m
        alertname: IolensSiteJudgingBehind
        exp_alerts: []
      - eval_time: 35m
        alertname: IolensSiteJudgingBehind
        exp_alerts:
          - exp_labels: { severity: warning, instance: s }
            exp_annotations:
              summary: The lists of the site server s are behind on the sums and verdicts of 5000 jobs.

  - name: a slow spell that costs a minute links to its page, and a slight one is let pass
    interval: 1m
    input_series:
      - { series: 'iolens_site_slow_spell_lost_seconds{mount="/scratch",link="https://hpc/filesystem?name=s"}', values: 20 600 }
      - { series: 'iolens_site_slow_spell_lost_seconds{mount="/home",link="https://hpc/filesystem?name=h"}', values: 20 20 }
    alert_rule_test:
      - eval_time: 0m
        alertname: IolensSlowSpell
        exp_alerts: []
      - eval_time: 1m
        alertname: IolensSlowSpell
        exp_alerts:
          - exp_labels: { severity: warning, mount: /scratch, link: "https://hpc/filesystem?name=s" }
            exp_annotations:
              summary: "/scratch is or was slower than usual, which has cost jobs 10m 0s. Who slowed it: https://hpc/filesystem?name=s"
