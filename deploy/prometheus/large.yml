# One of ten servers that share 10,000 nodes. They differ only in the two numbers marked SHARD.
# docs/monitoring.md has the arithmetic. The paths are relative to this file.
global:
  scrape_interval: 1m
  evaluation_interval: 1m
  external_labels:
    shard: "0" # SHARD

rule_files: [rules.yml, alerts.yml]

scrape_configs:
  - job_name: iolens
    params:
      detail: [counters]
    scheme: https
    tls_config:
      ca_file: ca.crt
    authorization:
      credentials_file: token
    # Every server reads the same list: [{"targets": ["nid00001:9478", "nid00002:9478"]}]
    file_sd_configs:
      - files: [nodes.json]
    relabel_configs:
      - source_labels: [__address__]
        action: hashmod
        modulus: 10
        target_label: __tmp_shard
      - source_labels: [__tmp_shard]
        action: keep
        regex: "0" # SHARD

  # The site server, on one of the ten only. IolensSiteDown goes by this job's name.
  # The token is that of `web.token_file` in site.toml: a node's credential reads nothing.
  # - job_name: iolens-site
  #   scheme: https
  #   tls_config:
  #     ca_file: ca.crt
  #   authorization:
  #     credentials_file: site-token
  #   static_configs:
  #     - targets: ["iolens.example.org:9479"]

# The dashboards need one store that holds all the shards.
# remote_write:
#   - url: https://metrics.example.org/api/v1/push
