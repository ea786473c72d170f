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
