# Scrapes one sparehost on this machine. Put alerts/rules.yaml beside this file, as sparehost.rules.yaml.
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - sparehost.rules.yaml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [127.0.0.1:9093]

scrape_configs:
  # With "sparehost" in the job's name, a target that has never answered pages too.
  - job_name: sparehost
    params: {edges: ["false"]}
    static_configs: &exporters
      # One entry for each installation: all its replicas, and a label that no other entry has.
      - targets: [127.0.0.1:9760]
        labels:
          installation: main
          # Where the links in alerts lead, with no slash at the end.
          dashboard_url: http://127.0.0.1:8050

  # The graph's edges are most of the series, and only Grafana's graph needs them. If this scrape goes over a limit,
  # the alerts still work. Keep "sparehost" out of this job's name, or the alerts take it for another installation.
  - job_name: graph-edges
    metrics_path: /metrics/edges
    static_configs: *exporters
    metric_relabel_configs:
      # Grafana looks for the edges under the job above.
      - {target_label: job, replacement: sparehost}
