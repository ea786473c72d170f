# Alerts. They need rules.yml, and all work with detail=counters. The thresholds are starting
# points: set them by what your filesystems can take.
groups:
  - name: iolens-alerts
    rules:
      # One alert for a mount, however many nodes have it. A wait for a lock is no hang, and is pending
      # under `lock` even if the call is fcntl.
      - alert: IolensMountHung
        expr: |
          count by (mount, fstype) (
            max by (instance, mount, fstype) (iolens_oldest_pending_seconds{op!="lock"}) > 120
          )
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Calls on {{ printf "%q" $labels.mount }} have not returned for two minutes on {{ $value }} node(s).

      # Means, since a quantile leaps when it crosses one of the wide buckets. The floors leave out
      # a nearly idle mount, and a cache that merely got colder. The time of lock and fcntl is mostly
      # that of waiting for locks.
      - alert: IolensLatencyJump
        expr: |
          sum by (mount, fstype, op) (mount:iolens_latency_seconds_sum:rate5m{op!~"lock|fcntl"})
            / (sum by (mount, fstype, op) (mount:iolens_ops:rate5m) > 1)
          > 0.01
          > 4 * sum by (mount, fstype, op) (sum_over_time(mount:iolens_latency_seconds_sum:rate5m[1h] offset 15m))
            / sum by (mount, fstype, op) (sum_over_time(mount:iolens_ops:rate5m[1h] offset 15m))
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Each {{ $labels.op }} on {{ printf "%q" $labels.mount }} takes {{ humanizeDuration $value }}, over four times as long as before.

      # This alert and the next add up a job's nodes. Any other workload is judged alone, or the
      # daemons of many quiet nodes would add up to a storm.
      - alert: IolensMetadataStorm
        expr: |
          (
            sum by (job_id, container, mount) (
              sum_over_time(cluster:iolens_calls:increase{job_id!="", op="metadata", fstype!~"tmpfs|overlay|squashfs"}[5m])
            )
            or sum by (instance, cgroup, container, mount) (
              sum_over_time(workload:iolens_calls:increase{job_id="", op="metadata", fstype!~"tmpfs|overlay|squashfs"}[5m])
            )
          ) > 5000 * 300
        # Longer than the window, so that a single burst does not fire.
        for: 6m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with $labels.job_id }}Job {{ printf "%q" . }}{{ else }}{{ printf "%q" $labels.cgroup }} on {{ $labels.instance }}{{ end }}
            {{- with $labels.container }} in container {{ printf "%q" . }}{{ end }}
            makes over 5,000 metadata calls a second on {{ printf "%q" $labels.mount }}.

      - alert: IolensSmallIO
        expr: |
          (
            sum by (job_id, container, mount, op) (
              sum_over_time(cluster:iolens_bytes:increase{job_id!="", fstype!~"tmpfs|overlay|squashfs"}[5m])
            )
            / (sum by (job_id, container, mount, op) (sum_over_time(cluster:iolens_calls:increase{job_id!=""}[5m])) > 5000 * 300)
            or sum by (instance, cgroup, container, mount, op) (
              sum_over_time(workload:iolens_bytes:increase{job_id="", fstype!~"tmpfs|overlay|squashfs"}[5m])
            )
            / (sum by (instance, cgroup, container, mount, op) (sum_over_time(workload:iolens_calls:increase{job_id=""}[5m])) > 5000 * 300)
          ) < 4096
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with $labels.job_id }}Job {{ printf "%q" . }}{{ else }}{{ printf "%q" $labels.cgroup }} on {{ $labels.instance }}{{ end }}
            {{- with $labels.container }} in container {{ printf "%q" . }}{{ end }}
            moves {{ humanize $value }} bytes per {{ $labels.op }} on {{ printf "%q" $labels.mount }}, over 5,000 times a second.

      # `preempted` is an upper bound, which includes calls that would not have been counted.
      - alert: IolensEventsLost
        expr: |
          increase(iolens_lost_total{reason!="preempted"}[10m]) > 0
          or increase(iolens_lost_total{reason="preempted"}[10m]) > 100
            > on (job, instance) group_left 0.01 * sum by (job, instance) (increase(iolens_mount_ops_total[10m]))
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} could not count some calls ({{ $labels.reason }}), so its figures are too low."

      - alert: IolensHookMissing
        expr: count by (hook, group, mode) (iolens_hook_attached == 0)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The hook {{ $labels.hook }} is not attached on {{ $value }} node(s); `iolens check` there says why.

  # These are silent at a site without a server.
  - name: iolens-site-alerts
    rules:
      # One alert for all nodes, since they mostly fail together. A node that fails tries again within
      # half a minute, but a try can take over a minute. The second half ends the alert once it has sent.
      - alert: IolensCannotSend
        expr: |
          count(
            increase(iolens_send_failures_total[5m]) > 0
            and time() - iolens_send_last_success_timestamp_seconds > 300
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} node(s) cannot send records to the site server; `iolens check` there says why."

      - alert: IolensRecordsLost
        expr: increase(iolens_send_lost_records_total[1h]) > 0
        labels:
          severity: warning
        annotations:
          summary: Records of {{ $labels.instance }} will never reach the site server, which refused them or was away for too long.

      # The server finds a spell a few minutes after it began, and shows it until 15 minutes after its end.
      - alert: IolensSlowSpell
        expr: iolens_site_slow_spell_lost_seconds >= 60
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.mount }} is or was slower than usual, which has cost jobs {{ humanizeDuration $value }}. Who slowed it: {{ $labels.link }}"

      - alert: IolensSiteDown
        expr: up{job="iolens-site"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The site server {{ $labels.instance }} cannot be scraped. If it is down, records wait on their nodes.

      - alert: IolensSiteNotStoring
        expr: iolens_site_storing == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The site server {{ $labels.instance }} cannot store records, so they wait on their nodes; its log says why.

      # A database at its limit uses its own freed room again, but its journal and downloads need some too.
      - alert: IolensSiteDiskLow
        expr: |
          iolens_site_disk_free_bytes < 2 ^ 30
          or iolens_site_disk_free_bytes < 0.1 * iolens_site_database_bytes
            < iolens_site_database_limit_bytes - iolens_site_database_bytes
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The site server {{ $labels.instance }} has {{ humanize1024 $value }}B of disk left; free some, or lower history.max_size.

      # Each copy of a running job makes it unjudged for a moment, and an import makes many so.
      - alert: IolensSiteJudgingBehind
        expr: iolens_site_unjudged_jobs > 1000
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The lists of the site server {{ $labels.instance }} are behind on the sums and verdicts of {{ $value }} jobs.
