apiVersion: 1
providers:
  - name: iolens
    folder: iolens
    type: file
    options:
      path: /var/lib/grafana/dashboards/iolens
