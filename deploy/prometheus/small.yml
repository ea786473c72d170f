# Up to a few hundred nodes, in full detail. docs/monitoring.md has the arithmetic.
# The paths of the rules are relative to this file.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml, alerts.yml]

scrape_configs:
  - job_name: iolens
    static_configs:
      - targets: ["127.0.0.1:9478"]

  # Other nodes, over TLS; docs/security.md has the daemon's side.
  # - job_name: iolens-nodes
  #   scheme: https
  #   tls_config:
  #     ca_file: /etc/prometheus/iolens/ca.crt
  #     # Either a client certificate,
  #     cert_file: /etc/prometheus/iolens/client.crt
  #     key_file: /etc/prometheus/iolens/client.key
  #   # or the token.
  #   authorization:
  #     credentials_file: /etc/prometheus/iolens/token
  #   static_configs:
  #     - targets: ["nid001:9478", "nid002:9478"]

  # The site server; docs/server.md has its side. IolensSiteDown goes by this job's name.
  # The token is that of `web.token_file` in site.toml: a node's credential reads nothing.
  # - job_name: iolens-site
  #   scheme: https
  #   tls_config:
  #     ca_file: /etc/prometheus/iolens/ca.crt
  #   authorization:
  #     credentials_file: /etc/prometheus/iolens/site-token
  #   static_configs:
  #     - targets: ["iolens.example.org:9479"]
