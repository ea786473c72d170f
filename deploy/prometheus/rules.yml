# Recording rules. The dashboards and the alerts need them, and all work with detail=counters.
# Evaluate them more often than every five minutes. docs/monitoring.md lists them.
groups:
  # increase() misses the value with which a series first appears, and for a short job that is all
  # of it. These rules record what each counter gained since their last evaluation, so that
  # sum_over_time() of a result is an exact total. Their order matters.
  - name: iolens-totals
    rules:
      # The counters as this evaluation saw them. Comparing these copies, not the scraped samples,
      # counts a late scrape once. The sample without `op` says that the node is known. While a
      # node cannot be scraped its copies are held, or they would return as new series.
      - record: workload:iolens_bytes:seen
        expr: |
          iolens_bytes_total
          or 0 * iolens_build_info
          or (workload:iolens_bytes:seen and on (job, instance) up == 0)
      - record: workload:iolens_calls:seen
        expr: |
          iolens_ops_total{op=~"read|write"}
          or label_replace(
            sum without (op) (
              iolens_ops_total{op=~"open|create|stat|readdir|truncate|unlink|mkdir|rmdir|rename|setattr|getxattr|setxattr|readlink|access|statfs|link|allocate"}
            ),
            "op", "metadata", "", ""
          )
          or 0 * iolens_build_info
          or (workload:iolens_calls:seen and on (job, instance) up == 0)

      # The gain; or the whole value, if the series is new or fell in a restart. What a node counted
      # before it was known could be months old, and is left out. `offset 1ms` is the last evaluation.
      - record: workload:iolens_bytes:increase
        expr: |
          (
            workload:iolens_bytes:seen{op!=""} - workload:iolens_bytes:seen offset 1ms >= 0
            or workload:iolens_bytes:seen{op!=""}
          )
          and on (job, instance) workload:iolens_bytes:seen{op=""} offset 1ms
      - record: workload:iolens_calls:increase
        expr: |
          (
            workload:iolens_calls:seen{op!=""} - workload:iolens_calls:seen offset 1ms >= 0
            or workload:iolens_calls:seen{op!=""}
          )
          and on (job, instance) workload:iolens_calls:seen{op=""} offset 1ms

      - record: cluster:iolens_bytes:increase
        expr: sum without (instance, cgroup) (workload:iolens_bytes:increase)
      - record: cluster:iolens_calls:increase
        expr: sum without (instance, cgroup) (workload:iolens_calls:increase)

  # Rates rather than means or quantiles, so that the results of several servers can be added.
  - name: iolens-mounts
    rules:
      - record: mount:iolens_ops:rate5m
        expr: sum without (instance) (rate(iolens_mount_ops_total[5m]))
      - record: mount:iolens_latency_seconds_sum:rate5m
        expr: sum without (instance) (rate(iolens_mount_latency_seconds_sum[5m]))
      - record: mount:iolens_latency_seconds_bucket:rate5m
        expr: |
          sum without (instance) (
            rate(iolens_mount_latency_seconds_bucket{op=~"read|write|fsync|open|create|stat"}[5m])
          )
