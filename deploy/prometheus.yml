# Scrapes the daemon on this node: prometheus --config.file=deploy/prometheus.yml
scrape_configs:
  - job_name: iolens
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:9478"]
