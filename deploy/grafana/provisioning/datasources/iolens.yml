# Leave this file out if Grafana already has the Prometheus that scrapes iolens.
apiVersion: 1
datasources:
  - name: iolens
    uid: iolens
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    jsonData:
      # The scrape interval: 1m with deploy/prometheus/large.yml.
      timeInterval: 15s
