# Scrapes the daemon on this node: prometheus --config.file=deploy/prometheus.yml
scrape_configs:
  - job_name: iolens
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:9478"]

  # Other nodes, over TLS; docs/security.md has the daemon's side.
  # - job_name: iolens-nodes
  #   scrape_interval: 15s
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
