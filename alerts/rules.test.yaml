# Generated from the stories of the tests by `make generate`. Run it with `promtool test rules`.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
- name: a healthy leader and its standby are quiet
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'cortex_failover_host_scheduler_requests_total{instance="a",job="sparehost",status="200"}', values: 0 20 40 60 80 100 120 140 160 180 200 220 240 260 280 300 320 340 360 380 400 420 440 460 480 500 520 540 560 580 600 620 640 660 680 700 720 740 760 780 800 820 840 860 880 900 920 940 960 980 1000 1020 1040 1060 1080 1100 1120 1140 1160 1180 1200 stale}
  - {series: 'up{instance="b",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="b",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_exporter_info{instance="b",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="b",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="b",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="b",job="sparehost",step="discover"}', values: 0x60 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="b",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_problem{instance="b",job="sparehost",symptom="standby"}', values: 1x60 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: a restart is quiet
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x19 0x2 1x37 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x19 stale _x2 1x37 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x19 stale _x2 1x37 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x19 stale _x2 1380x37 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x19 stale _x2 300x37 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x18 stale _x2 0x2 180x34 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x3 stale _x2 0x2 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: a change of leader is quiet though the old one never returns
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x19 0x40 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x19 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x19 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x19 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x19 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x18 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x3 stale}
  - {series: 'up{instance="b",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="b",job="sparehost"}', values: 0x20 1x39 stale}
  - {series: 'sparehost_exporter_info{instance="b",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="b",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="b",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="b",job="sparehost",step="discover"}', values: 0x24 240x35 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="b",job="sparehost"}', values: 0x24 1500x4 1800x4 2100x4 2400x4 2700x4 3000x4 3300x4 3600 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: a slow first pass is quiet
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0x11 720x48 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0x11 720x11 1440x11 2160x11 2880x11 3600 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: passes that outlast three intervals are quiet
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x31 1920x28 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 60x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0x7 480x23 0x7 480x20 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0x7 480x7 960x7 1440x7 0x7 2400x7 2880x7 3360x4 stale}
  - {series: 'sparehost_problem{instance="a",job="sparehost",symptom="stalled"}', values: 0x3 1x3 0x27 1x3 0x20 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: a stall pages after three intervals and resolves with the next pass
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x39 2400x20 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x38 0 60x19 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x33 0 2460x4 2760x4 3060x4 3360x4 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 29}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 12}
- name: a long interval stalls late
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x200 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x200 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x200 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x200 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 3600x200 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x199 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x199 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 200m
    exp_samples:
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 189}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 200m
    exp_samples:
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 12}
- name: an exporter that never completes a pass pages
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0x60 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 21}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 40}
- name: restarts neither delay nor repeat the page for a stall
  interval: 1m
  input_series:
  - {series: 'up{instance="pod-0",job="sparehost"}', values: 1x2 0x57 stale}
  - {series: 'sparehost_leader{instance="pod-0",job="sparehost"}', values: 1x2 stale}
  - {series: 'sparehost_exporter_info{instance="pod-0",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x2 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="pod-0",job="sparehost"}', values: 0x2 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="pod-0",job="sparehost"}', values: 300x2 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="pod-0",job="sparehost",step="discover"}', values: 0x2 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="pod-0",job="sparehost"}', values: 0x2 stale}
  - {series: 'up{instance="pod-4",job="sparehost"}', values: _x4 1x2 0x53 stale}
  - {series: 'sparehost_leader{instance="pod-4",job="sparehost"}', values: _x4 1x2 stale}
  - {series: 'sparehost_exporter_info{instance="pod-4",job="sparehost",mode="reserve",store="kubernetes"}', values: _x4 1x2 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="pod-4",job="sparehost"}', values: _x4 240x2 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="pod-4",job="sparehost"}', values: _x4 300x2 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="pod-4",job="sparehost",step="discover"}', values: _x4 0x2 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="pod-4",job="sparehost"}', values: _x4 0x2 stale}
  - {series: 'up{instance="pod-8",job="sparehost"}', values: _x8 1x2 0x49 stale}
  - {series: 'sparehost_leader{instance="pod-8",job="sparehost"}', values: _x8 1x2 stale}
  - {series: 'sparehost_exporter_info{instance="pod-8",job="sparehost",mode="reserve",store="kubernetes"}', values: _x8 1x2 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="pod-8",job="sparehost"}', values: _x8 480x2 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="pod-8",job="sparehost"}', values: _x8 300x2 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="pod-8",job="sparehost",step="discover"}', values: _x8 0x2 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="pod-8",job="sparehost"}', values: _x8 0x2 stale}
  - {series: 'up{instance="pod-12",job="sparehost"}', values: _x12 1x2 0x45 stale}
  - {series: 'sparehost_leader{instance="pod-12",job="sparehost"}', values: _x12 1x2 stale}
  - {series: 'sparehost_exporter_info{instance="pod-12",job="sparehost",mode="reserve",store="kubernetes"}', values: _x12 1x2 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="pod-12",job="sparehost"}', values: _x12 720x2 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="pod-12",job="sparehost"}', values: _x12 300x2 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="pod-12",job="sparehost",step="discover"}', values: _x12 0x2 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="pod-12",job="sparehost"}', values: _x12 0x2 stale}
  - {series: 'up{instance="pod-16",job="sparehost"}', values: _x16 1x2 0x41 stale}
  - {series: 'sparehost_leader{instance="pod-16",job="sparehost"}', values: _x16 1x2 stale}
  - {series: 'sparehost_exporter_info{instance="pod-16",job="sparehost",mode="reserve",store="kubernetes"}', values: _x16 1x2 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="pod-16",job="sparehost"}', values: _x16 960x2 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="pod-16",job="sparehost"}', values: _x16 300x2 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="pod-16",job="sparehost",step="discover"}', values: _x16 0x2 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="pod-16",job="sparehost"}', values: _x16 0x2 stale}
  - {series: 'up{instance="pod-20",job="sparehost"}', values: _x20 1x2 0x37 stale}
  - {series: 'sparehost_leader{instance="pod-20",job="sparehost"}', values: _x20 1x2 stale}
  - {series: 'sparehost_exporter_info{instance="pod-20",job="sparehost",mode="reserve",store="kubernetes"}', values: _x20 1x2 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="pod-20",job="sparehost"}', values: _x20 1200x2 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="pod-20",job="sparehost"}', values: _x20 300x2 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="pod-20",job="sparehost",step="discover"}', values: _x20 0x2 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="pod-20",job="sparehost"}', values: _x20 0x2 stale}
  - {series: 'up{instance="pod-24",job="sparehost"}', values: _x24 1x2 0x33 stale}
  - {series: 'sparehost_leader{instance="pod-24",job="sparehost"}', values: _x24 1x2 stale}
  - {series: 'sparehost_exporter_info{instance="pod-24",job="sparehost",mode="reserve",store="kubernetes"}', values: _x24 1x2 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="pod-24",job="sparehost"}', values: _x24 1440x2 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="pod-24",job="sparehost"}', values: _x24 300x2 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="pod-24",job="sparehost",step="discover"}', values: _x24 0x2 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="pod-24",job="sparehost"}', values: _x24 0x2 stale}
  - {series: 'up{instance="pod-28",job="sparehost"}', values: _x28 1x2 0x29 stale}
  - {series: 'sparehost_leader{instance="pod-28",job="sparehost"}', values: _x28 1x2 stale}
  - {series: 'sparehost_exporter_info{instance="pod-28",job="sparehost",mode="reserve",store="kubernetes"}', values: _x28 1x2 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="pod-28",job="sparehost"}', values: _x28 1680x2 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="pod-28",job="sparehost"}', values: _x28 300x2 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="pod-28",job="sparehost",step="discover"}', values: _x28 0x2 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="pod-28",job="sparehost"}', values: _x28 0x2 stale}
  - {series: 'up{instance="pod-32",job="sparehost"}', values: _x32 1x2 0x25 stale}
  - {series: 'sparehost_leader{instance="pod-32",job="sparehost"}', values: _x32 1x2 stale}
  - {series: 'sparehost_exporter_info{instance="pod-32",job="sparehost",mode="reserve",store="kubernetes"}', values: _x32 1x2 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="pod-32",job="sparehost"}', values: _x32 1920x2 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="pod-32",job="sparehost"}', values: _x32 300x2 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="pod-32",job="sparehost",step="discover"}', values: _x32 0x2 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="pod-32",job="sparehost"}', values: _x32 0x2 stale}
  - {series: 'up{instance="pod-36",job="sparehost"}', values: _x36 1x2 0x21 stale}
  - {series: 'sparehost_leader{instance="pod-36",job="sparehost"}', values: _x36 1x2 stale}
  - {series: 'sparehost_exporter_info{instance="pod-36",job="sparehost",mode="reserve",store="kubernetes"}', values: _x36 1x2 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="pod-36",job="sparehost"}', values: _x36 2160x2 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="pod-36",job="sparehost"}', values: _x36 300x2 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="pod-36",job="sparehost",step="discover"}', values: _x36 0x2 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="pod-36",job="sparehost"}', values: _x36 0x2 stale}
  - {series: 'up{instance="pod-40",job="sparehost"}', values: _x40 1x2 0x17 stale}
  - {series: 'sparehost_leader{instance="pod-40",job="sparehost"}', values: _x40 1x2 stale}
  - {series: 'sparehost_exporter_info{instance="pod-40",job="sparehost",mode="reserve",store="kubernetes"}', values: _x40 1x2 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="pod-40",job="sparehost"}', values: _x40 2400x2 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="pod-40",job="sparehost"}', values: _x40 300x2 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="pod-40",job="sparehost",step="discover"}', values: _x40 0x2 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="pod-40",job="sparehost"}', values: _x40 0x2 stale}
  - {series: 'up{instance="pod-44",job="sparehost"}', values: _x44 1x2 0x13 stale}
  - {series: 'sparehost_leader{instance="pod-44",job="sparehost"}', values: _x44 1x2 stale}
  - {series: 'sparehost_exporter_info{instance="pod-44",job="sparehost",mode="reserve",store="kubernetes"}', values: _x44 1x2 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="pod-44",job="sparehost"}', values: _x44 2640x2 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="pod-44",job="sparehost"}', values: _x44 300x2 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="pod-44",job="sparehost",step="discover"}', values: _x44 0x2 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="pod-44",job="sparehost"}', values: _x44 0x2 stale}
  - {series: 'up{instance="pod-48",job="sparehost"}', values: _x48 1x2 0x9 stale}
  - {series: 'sparehost_leader{instance="pod-48",job="sparehost"}', values: _x48 1x2 stale}
  - {series: 'sparehost_exporter_info{instance="pod-48",job="sparehost",mode="reserve",store="kubernetes"}', values: _x48 1x2 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="pod-48",job="sparehost"}', values: _x48 2880x2 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="pod-48",job="sparehost"}', values: _x48 300x2 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="pod-48",job="sparehost",step="discover"}', values: _x48 0x2 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="pod-48",job="sparehost"}', values: _x48 0x2 stale}
  - {series: 'up{instance="pod-52",job="sparehost"}', values: _x52 1x2 0x5 stale}
  - {series: 'sparehost_leader{instance="pod-52",job="sparehost"}', values: _x52 1x2 stale}
  - {series: 'sparehost_exporter_info{instance="pod-52",job="sparehost",mode="reserve",store="kubernetes"}', values: _x52 1x2 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="pod-52",job="sparehost"}', values: _x52 3120x2 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="pod-52",job="sparehost"}', values: _x52 300x2 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="pod-52",job="sparehost",step="discover"}', values: _x52 0x2 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="pod-52",job="sparehost"}', values: _x52 0x2 stale}
  - {series: 'up{instance="pod-56",job="sparehost"}', values: _x56 1x2 0x1 stale}
  - {series: 'sparehost_leader{instance="pod-56",job="sparehost"}', values: _x56 1x2 stale}
  - {series: 'sparehost_exporter_info{instance="pod-56",job="sparehost",mode="reserve",store="kubernetes"}', values: _x56 1x2 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="pod-56",job="sparehost"}', values: _x56 3360x2 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="pod-56",job="sparehost"}', values: _x56 300x2 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="pod-56",job="sparehost",step="discover"}', values: _x56 0x2 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="pod-56",job="sparehost"}', values: _x56 0x2 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 20}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 41}
- name: an exporter that is gone pages whatever its interval
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x9 0x50 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x9 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x9 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x9 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 3600x9 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x8 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x8 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 15}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 46}
- name: replicas without a leader give one page
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0x60 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'up{instance="b",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="b",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_exporter_info{instance="b",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="b",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="b",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="b",job="sparehost",step="discover"}', values: 0x60 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="b",job="sparehost"}', values: 0x60 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 5}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 56}
- name: a target that never answered gives one page
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 0x60 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 5}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 56}
- name: no target at all pages
  interval: 1m
  input_series:
  - {series: 'up{job="other"}', values: 0x60 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostStalled"}', value: 5}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostStalled"}', value: 56}
- name: an installation that vanishes pages beside a healthy one
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost",region="east"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost",region="east"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",region="east",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost",region="east"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost",region="east"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",region="east",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost",region="east"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost",region="west"}', values: 1x9 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",region="west",store="kubernetes"}', values: 1x9 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost",region="west"}', values: 0x9 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost",region="west"}', values: 300x9 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",region="west",step="discover"}', values: 0 60x8 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost",region="west"}', values: 0 60x4 360x3 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostStalled",job="sparehost",region="west"}', value: 15}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostStalled",job="sparehost",region="west"}', value: 46}
- name: each installation stalls by its own interval
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost",namespace="slow"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost",namespace="slow"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",namespace="slow",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost",namespace="slow"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost",namespace="slow"}', values: 3600x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",namespace="slow",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost",namespace="slow"}', values: 0 60x59 stale}
  - {series: 'up{instance="a",job="sparehost",namespace="fast"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost",namespace="fast"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",namespace="fast",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost",namespace="fast"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost",namespace="fast"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",namespace="fast",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost",namespace="fast"}', values: 0 60x4 360x54 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostStalled",job="sparehost",namespace="fast"}', value: 29}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostStalled",job="sparehost",namespace="fast"}', value: 32}
- name: installations with the same labels warn and a lone exporter is still missed
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="sqlite"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'up{instance="b",job="sparehost"}', values: 1x29 0x30 stale}
  - {series: 'sparehost_leader{instance="b",job="sparehost"}', values: 1x29 stale}
  - {series: 'sparehost_exporter_info{instance="b",job="sparehost",mode="reserve",store="sqlite"}', values: 1x29 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="b",job="sparehost"}', values: 0x29 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="b",job="sparehost"}', values: 300x29 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="b",job="sparehost",step="discover"}', values: 0 60x28 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="b",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x3 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostSeveralLeaders",job="sparehost"}', value: 15}
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 35}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostSeveralLeaders",job="sparehost"}', value: 15}
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 26}
- name: installations with the same labels hide no stall
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'up{instance="b",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="b",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="b",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="b",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="b",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="b",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="b",job="sparehost"}', values: 0 60x4 360x54 stale}
  - {series: 'sparehost_problem{instance="b",job="sparehost",symptom="stalled"}', values: 0x21 1x38 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostSeveralLeaders",job="sparehost"}', value: 15}
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 27}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostSeveralLeaders",job="sparehost"}', value: 46}
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 34}
- name: two leaders during a rollout are quiet
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x21 0x38 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x21 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x21 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x21 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x21 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x20 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260 stale}
  - {series: 'up{instance="b",job="sparehost"}', values: _x20 1x40 stale}
  - {series: 'sparehost_leader{instance="b",job="sparehost"}', values: _x20 1x40 stale}
  - {series: 'sparehost_exporter_info{instance="b",job="sparehost",mode="reserve",store="kubernetes"}', values: _x20 1x40 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="b",job="sparehost"}', values: _x20 1200x40 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="b",job="sparehost"}', values: _x20 300x40 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="b",job="sparehost",step="discover"}', values: _x20 0 60x39 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="b",job="sparehost"}', values: _x20 0 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: an unreadable inventory pages without waiting for the interval
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 3600x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x59 stale}
  - {series: 'sparehost_problem{instance="a",job="sparehost",symptom="inventory-unreadable"}', values: 0x9 1x50 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 15}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 46}
- name: a failing scheduler gives one page and two warnings
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x54 stale}
  - {series: 'cortex_failover_host_scheduler_requests_total{instance="a",job="sparehost",status="200"}', values: 0 20 40 60 80 100 120 140 160 180 200x50 stale}
  - {series: 'cortex_failover_host_scheduler_requests_total{instance="a",job="sparehost",status="503"}', values: 0x10 100 200 300 400 500 600 700 800 900 1000 1100 1200 1300 1400 1500 1600 1700 1800 1900 2000 2100 2200 2300 2400 2500 2600 2700 2800 2900 3000 3100 3200 3300 3400 3500 3600 3700 3800 3900 4000 4100 4200 4300 4400 4500 4600 4700 4800 4900 5000 stale}
  - {series: 'cortex_failover_host_calculation_aborts_total{instance="a",job="sparehost",reason="pathfinding"}', values: 0x10 2 4 6 8 10 12 14 16 18 20 22 24 26 28 30 32 34 36 38 40 42 44 46 48 50 52 54 56 58 60 62 64 66 68 70 72 74 76 78 80 82 84 86 88 90 92 94 96 98 100 stale}
  - {series: 'sparehost_problem{instance="a",job="sparehost",symptom="aborting"}', values: 0x10 1x49 stale}
  - {series: 'sparehost_problem{instance="a",job="sparehost",symptom="stalled"}', values: 0x21 1x38 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostAborting",job="sparehost"}', value: 21}
    - {labels: '{alertname="SparehostSchedulerErrors",job="sparehost"}', value: 26}
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 27}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostAborting",job="sparehost"}', value: 40}
    - {labels: '{alertname="SparehostSchedulerErrors",job="sparehost"}', value: 35}
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 34}
- name: passes that often abort warn
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'cortex_failover_host_calculation_aborts_total{instance="a",job="sparehost",reason="collect"}', values: 0x10 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30x20 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostAborting",job="sparehost"}', value: 22}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostAborting",job="sparehost"}', value: 22}
- name: a short outage of the scheduler is quiet
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'cortex_failover_host_scheduler_requests_total{instance="a",job="sparehost",status="error"}', values: 0x10 100 200 300x47 stale}
  - {series: 'cortex_failover_host_calculation_aborts_total{instance="a",job="sparehost",reason="pathfinding"}', values: 0x10 2 4 6x47 stale}
  - {series: 'sparehost_problem{instance="a",job="sparehost",symptom="aborting"}', values: 0x9 1x3 0x46 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: one failed request is quiet
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 3600x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x59 stale}
  - {series: 'cortex_failover_host_scheduler_requests_total{instance="a",job="sparehost",status="500"}', values: 0x10 1x49 stale}
  - {series: 'sparehost_problem{instance="a",job="sparehost",symptom="scheduler-errors"}', values: 0x10 1x49 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: a few failures among few requests are quiet
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'cortex_failover_host_scheduler_requests_total{instance="a",job="sparehost",status="200"}', values: 0x4 1x4 2x4 3x4 4x4 5x4 6x4 7x4 8x4 9x4 10x4 11x4 12 stale}
  - {series: 'cortex_failover_host_scheduler_requests_total{instance="a",job="sparehost",status="500"}', values: 0x4 1x4 2x4 3x4 4x4 5x4 6x4 7x4 8x4 9x4 10x4 11x4 12 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: rejected questions and rare errors are quiet
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'cortex_failover_host_scheduler_requests_total{instance="a",job="sparehost",status="200"}', values: 0 60 120 180 240 300 360 420 480 540 600 660 720 780 840 900 960 1020 1080 1140 1200 1260 1320 1380 1440 1500 1560 1620 1680 1740 1800 1860 1920 1980 2040 2100 2160 2220 2280 2340 2400 2460 2520 2580 2640 2700 2760 2820 2880 2940 3000 3060 3120 3180 3240 3300 3360 3420 3480 3540 3600 stale}
  - {series: 'cortex_failover_host_scheduler_requests_total{instance="a",job="sparehost",status="400"}', values: 0 40 80 120 160 200 240 280 320 360 400 440 480 520 560 600 640 680 720 760 800 840 880 920 960 1000 1040 1080 1120 1160 1200 1240 1280 1320 1360 1400 1440 1480 1520 1560 1600 1640 1680 1720 1760 1800 1840 1880 1920 1960 2000 2040 2080 2120 2160 2200 2240 2280 2320 2360 2400 stale}
  - {series: 'cortex_failover_host_scheduler_requests_total{instance="a",job="sparehost",status="503"}', values: 0 5 10 15 20 25 30 35 40 45 50 55 60 65 70 75 80 85 90 95 100 105 110 115 120 125 130 135 140 145 150 155 160 165 170 175 180 185 190 195 200 205 210 215 220 225 230 235 240 245 250 255 260 265 270 275 280 285 290 295 300 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: failing writes page once across a restart
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x29 0x1 1x28 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x29 stale _ 1x28 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x29 stale _ 1x28 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x29 stale _ 1920x28 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x29 stale _ 300x28 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x28 stale _ 0 60x27 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x3 stale _ 0 1980x4 2280x4 2580x4 2880x4 3180x4 3480x2 stale}
  - {series: 'sparehost_problem{instance="a",job="sparehost",symptom="failing-writes"}', values: 0x9 1x19 stale _ 0 1x16 0x10 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostReconcileErrors",job="sparehost"}', value: 25}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostReconcileErrors",job="sparehost"}', value: 25}
- name: writes that mostly fail page
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'cortex_failover_host_reservations_errors_total{instance="a",job="sparehost",op="create"}', values: 0x10 20 40 60 80 100 120 140 160 180 200 220 240 260 280 300 320 340 360 380 400 420 440 460 480 500 520 540 560 580 600 620 640 660 680 700 720 740 760 780 800 820 840 860 880 900 920 940 960 980 1000 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostReconcileErrors",job="sparehost"}', value: 26}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostReconcileErrors",job="sparehost"}', value: 35}
- name: a few failed writes are quiet
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'cortex_failover_host_reservations_errors_total{instance="a",job="sparehost",op="update"}', values: 0x10 60 120 180x47 stale}
  - {series: 'cortex_failover_host_reservations_errors_total{instance="a",job="sparehost",op="delete"}', values: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 stale}
  - {series: 'sparehost_problem{instance="a",job="sparehost",symptom="failing-writes"}', values: 0x9 1x2 0x47 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: a cluster that is away gives one page
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x10 0x49 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x10 660x49 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x9 0x49 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 0x49 stale}
  - {series: 'sparehost_problem{instance="a",job="sparehost",symptom="failing-writes"}', values: 0x9 1 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 16}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 45}
- name: foreign and contested reservations give one page
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_problem{instance="a",job="sparehost",symptom="foreign-reservations"}', values: 0x9 1x19 0x30 stale}
  - {series: 'sparehost_problem{instance="a",job="sparehost",symptom="contested"}', values: 0x27 1x21 0x10 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostSecondWriter",job="sparehost"}', value: 25}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostSecondWriter",job="sparehost"}', value: 25}
- name: foreign reservations that are soon adopted are quiet
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x9 0 1x49 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x9 stale 1x49 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x9 stale 1x49 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x9 stale 660x49 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x9 stale 300x49 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x8 stale 0 60x48 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x3 stale 0 720x4 1020x4 1320x4 1620x4 1920x4 2220x4 2520x4 2820x4 3120x4 3420x3 stale}
  - {series: 'sparehost_problem{instance="a",job="sparehost",symptom="foreign-reservations"}', values: 1x9 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: a host that nobody evacuates pages after three minutes
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 5x29 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 600.5x29 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 0x29 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 13}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 27}
- name: a host that is back within three minutes is quiet even if it fails again
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 5 stale 5x2 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 600.5 stale 720.5x2 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 0 stale 0x2 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: a rack gives one page that outlasts its first host
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 20x9 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 600.5x9 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 0x9 stale}
  - {series: 'sparehost_down_host_vms{host="h2",instance="a",job="sparehost",landing="",zone="az1"}', values: _x11 20x18 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h2",instance="a",job="sparehost",zone="az1"}', values: _x11 660.5x18 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h2",instance="a",job="sparehost",zone="az1"}', values: _x11 0x18 stale}
  - {series: 'sparehost_down_host_vms{host="h3",instance="a",job="sparehost",landing="",zone="az1"}', values: _x12 20x27 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h3",instance="a",job="sparehost",zone="az1"}', values: _x12 720.5x27 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h3",instance="a",job="sparehost",zone="az1"}', values: _x12 0x27 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 13}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 27}
- name: each further failure in the zone pages again
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 5x50 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 600.5x50 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 0x50 stale}
  - {series: 'sparehost_down_host_vms{host="h2",instance="a",job="sparehost",landing="",zone="az1"}', values: _x13 5x17 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h2",instance="a",job="sparehost",zone="az1"}', values: _x13 780.5x17 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h2",instance="a",job="sparehost",zone="az1"}', values: _x13 0x17 stale}
  - {series: 'sparehost_down_host_vms{host="h3",instance="a",job="sparehost",landing="",zone="az1"}', values: _x14 5x16 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h3",instance="a",job="sparehost",zone="az1"}', values: _x14 840.5x16 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h3",instance="a",job="sparehost",zone="az1"}', values: _x14 0x16 stale}
  - {series: 'sparehost_down_host_vms{host="h4",instance="a",job="sparehost",landing="",zone="az1"}', values: _x32 5x28 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h4",instance="a",job="sparehost",zone="az1"}', values: _x32 1920.5x28 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h4",instance="a",job="sparehost",zone="az1"}', values: _x32 0x28 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 13}
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="780",job="sparehost",zone="az1"}', value: 16}
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="1920",job="sparehost",zone="az1"}', value: 35}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 48}
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="780",job="sparehost",zone="az1"}', value: 15}
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="1920",job="sparehost",zone="az1"}', value: 26}
- name: a recovery that runs and moves vms is quiet
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 5x7 4x7 3x7 2x7 1x7 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 600.5x39 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 0x1 1x37 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: a recovery that runs but moves nothing pages after ten minutes
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 5x50 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 600.5x50 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 0 1x49 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 20}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 41}
- name: an evacuation that stalls halfway pages
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 5x4 3x4 1x40 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 600.5x50 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 0x1 1x48 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 30}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 31}
- name: a recovery that fails pages early and its retries do not repeat the page
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 5x19 2x1 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 600.5x21 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 0 1x1 0x2 1x2 0x5 1x6 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 15}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 15}
- name: a page ends when vms leave and not when the evacuation begins
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 5x6 2x1 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 600.5x8 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 0x4 1x3 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 13}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 4}
- name: vms that their owners delete are no evacuation
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 5x1 4x7 3x40 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 600.5x50 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 0x50 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 13}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 48}
- name: a recovery of one host does not hide the rest of its rack
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 51 50 49 48 47 46 45 44 43 42 41 40 39 38 37 36 35 34 33 32 31 30 29 28 27 26 25 24 23 22 21 20 19 18 17 16 15 14 13 12 11 10 9 8 7 6 5 4 3 2 1 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 600.5x50 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 1x50 stale}
  - {series: 'sparehost_down_host_vms{host="h2",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 4x50 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h2",instance="a",job="sparehost",zone="az1"}', values: _x10 600.5x50 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h2",instance="a",job="sparehost",zone="az1"}', values: _x10 0x50 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 13}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 48}
- name: a restart neither delays a page nor repeats it even if the state is lost
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x11 0x1 1x15 0x1 1x28 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x11 stale _ 1x15 stale _ 1x28 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x11 stale _ 1x15 stale _ 1x28 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x11 stale _ 840x15 stale _ 1920x28 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x11 stale _ 300x15 stale _ 300x28 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x10 stale _ 0 60x14 stale _ 0 60x27 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660 stale _ 0 900x4 1200x4 1500x4 stale _ 0 1980x4 2280x4 2580x4 2880x4 3180x4 3480x2 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 5x1 stale _x2 5x14 stale _x2 5x27 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 600.5x1 stale _x2 600.5x14 stale _x2 1980.5x27 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 0x1 stale _x2 0x14 stale _x2 0x27 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 13}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 48}
- name: two leaders at once give one page
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x15 0x44 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x15 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x15 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x15 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x15 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x14 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 stale}
  - {series: 'up{instance="b",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="b",job="sparehost"}', values: 0x10 1x49 stale}
  - {series: 'sparehost_exporter_info{instance="b",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="b",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="b",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="b",job="sparehost",step="discover"}', values: 0x11 60x48 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="b",job="sparehost"}', values: 0x11 720x4 1020x4 1320x4 1620x4 1920x4 2220x4 2520x4 2820x4 3120x4 3420x3 stale}
  - {series: 'up{instance="c",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="c",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_exporter_info{instance="c",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="c",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="c",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="c",job="sparehost",step="discover"}', values: 0x60 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="c",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 5x5 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 600.5x5 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 0x5 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="b",job="sparehost",landing="",zone="az1"}', values: _x12 5x48 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h1",instance="b",job="sparehost",zone="az1"}', values: _x12 600.5x48 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h1",instance="b",job="sparehost",zone="az1"}', values: _x12 0x48 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 13}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 48}
- name: a new leader that has yet to read masakari pages nobody
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x12 0x47 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x12 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x12 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x12 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x12 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x11 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x1 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 5x2 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 600.5x2 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 0 1x1 stale}
  - {series: 'up{instance="b",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="b",job="sparehost"}', values: 0x13 1x46 stale}
  - {series: 'sparehost_exporter_info{instance="b",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="b",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="b",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="b",job="sparehost",step="discover"}', values: 0x14 60x45 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="b",job="sparehost"}', values: 0x14 900x4 1200x4 1500x4 1800x4 2100x4 2400x4 2700x4 3000x4 3300x4 3600 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="b",job="sparehost",landing="",zone="az1"}', values: _x15 5x2 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h1",instance="b",job="sparehost",zone="az1"}', values: _x15 600.5x2 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h1",instance="b",job="sparehost",zone="az1"}', values: _x15 0 1x1 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: each shard pages for its own hosts
  interval: 1m
  input_series:
  - {series: 'up{installation="east",instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{installation="east",instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{installation="east",instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{installation="east",instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{installation="east",instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{installation="east",instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{installation="east",instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'up{installation="west",instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{installation="west",instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{installation="west",instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{installation="west",instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{installation="west",instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{installation="west",instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{installation="west",instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_down_host_vms{host="h1",installation="east",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 5x50 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h1",installation="east",instance="a",job="sparehost",zone="az1"}', values: _x10 600.5x50 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h1",installation="east",instance="a",job="sparehost",zone="az1"}', values: _x10 0x50 stale}
  - {series: 'sparehost_down_host_vms{host="h2",installation="west",instance="a",job="sparehost",landing="",zone="az2"}', values: _x11 5x49 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h2",installation="west",instance="a",job="sparehost",zone="az2"}', values: _x11 660.5x49 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h2",installation="west",instance="a",job="sparehost",zone="az2"}', values: _x11 0x49 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",installation="east",job="sparehost",zone="az1"}', value: 13}
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="660",installation="west",job="sparehost",zone="az2"}', value: 14}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",installation="east",job="sparehost",zone="az1"}', value: 48}
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="660",installation="west",job="sparehost",zone="az2"}', value: 47}
- name: an incident on an excluded host pages nobody and starts no failure
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="lab",instance="a",job="sparehost",zone="az1"}', values: _x9 540x51 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="lab",instance="a",job="sparehost",zone="az1"}', values: _x9 0x51 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 5x50 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 600.5x50 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 0x50 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 13}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az1"}', value: 48}
- name: an outage pages as soon as one host would and its end pages nobody
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_zone_frozen{instance="a",job="sparehost",zone="az1"}', values: _ 0x8 1x19 0x30 stale}
  - {series: 'sparehost_hosts{instance="a",job="sparehost",status="down",zone="az1"}', values: _ 0x8 3x19 1 0x29 stale}
  - {series: 'sparehost_hosts{instance="a",job="sparehost",status="protected",zone="az1"}', values: _ 4x8 1x19 3 4x29 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 10x19 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 600.5x19 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 0x19 stale}
  - {series: 'sparehost_down_host_vms{host="h2",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 10x19 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h2",instance="a",job="sparehost",zone="az1"}', values: _x10 600.5x19 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h2",instance="a",job="sparehost",zone="az1"}', values: _x10 0x19 stale}
  - {series: 'sparehost_down_host_vms{host="h3",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 10x20 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h3",instance="a",job="sparehost",zone="az1"}', values: _x10 600.5x20 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h3",instance="a",job="sparehost",zone="az1"}', values: _x10 0x20 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostZoneFrozen",job="sparehost",zone="az1"}', value: 13}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostZoneFrozen",job="sparehost",zone="az1"}', value: 17}
- name: a failed rack gives one page for its zone
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="spare",zone="az1"}', values: _x10 20x29 stale}
  - {series: 'sparehost_down_host_vms{host="h2",instance="a",job="sparehost",landing="spare",zone="az1"}', values: _x10 20x29 stale}
  - {series: 'sparehost_down_host_vms{host="h3",instance="a",job="sparehost",landing="spare",zone="az1"}', values: _x10 20x29 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",job="sparehost",zone="az1"}', value: 20}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",job="sparehost",zone="az1"}', value: 20}
- name: an evacuation that moves is quiet
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="spare",zone="az1"}', values: _x10 5x7 4x7 3x7 2x7 1x7 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: an evacuation that stops pages
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="spare",zone="az1"}', values: _x10 5x4 3x4 1x40 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",job="sparehost",zone="az1"}', value: 30}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",job="sparehost",zone="az1"}', value: 31}
- name: one evacuation does not hide a host that has none
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="spare",zone="az1"}', values: _x10 51 50 49 48 47 46 45 44 43 42 41 40 39 38 37 36 35 34 33 32 31 30 29 28 27 26 25 24 23 22 21 20 19 18 17 16 15 14 13 12 11 10 9 8 7 6 5 4 3 2 1 stale}
  - {series: 'sparehost_down_host_vms{host="h2",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 4x50 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",job="sparehost",zone="az1"}', value: 20}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",job="sparehost",zone="az1"}', value: 41}
- name: a new landing is no progress
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 4x4 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="spare",zone="az1"}', values: _x15 4x45 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",job="sparehost",zone="az1"}', value: 20}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",job="sparehost",zone="az1"}', value: 41}
- name: hosts that reboot one after another are quiet
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_down_host_vms{host="h5",instance="a",job="sparehost",landing="spare",zone="az1"}', values: _x5 8x6 stale}
  - {series: 'sparehost_down_host_vms{host="h10",instance="a",job="sparehost",landing="spare",zone="az1"}', values: _x10 8x6 stale}
  - {series: 'sparehost_down_host_vms{host="h15",instance="a",job="sparehost",landing="spare",zone="az1"}', values: _x15 8x6 stale}
  - {series: 'sparehost_down_host_vms{host="h20",instance="a",job="sparehost",landing="spare",zone="az1"}', values: _x20 8x6 stale}
  - {series: 'sparehost_down_host_vms{host="h25",instance="a",job="sparehost",landing="spare",zone="az1"}', values: _x25 8x6 stale}
  - {series: 'sparehost_down_host_vms{host="h30",instance="a",job="sparehost",landing="spare",zone="az1"}', values: _x30 8x6 stale}
  - {series: 'sparehost_down_host_vms{host="h35",instance="a",job="sparehost",landing="spare",zone="az1"}', values: _x35 8x6 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: an empty spare that reboots is quiet
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_partition_tolerated_failures{instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 1x8 0x29 1x20 stale}
  - {series: 'sparehost_partition_wanted_spares{instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 1x59 stale}
  - {series: 'sparehost_protected_vms{instance="a",job="sparehost",zone="az1"}', values: _ 50x8 0x29 50x20 stale}
  - {series: 'sparehost_vms{instance="a",job="sparehost",status="protected",zone="az1"}', values: _ 50x59 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: a change of leader repeats no page
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x29 0x30 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x29 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x29 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x29 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x29 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x28 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x3 stale}
  - {series: 'up{instance="b",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="b",job="sparehost"}', values: 0x30 1x29 stale}
  - {series: 'sparehost_exporter_info{instance="b",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="b",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="b",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="b",job="sparehost",step="discover"}', values: 0x38 480x21 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="b",job="sparehost"}', values: 0x38 2340x7 2820x7 3300x5 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="spare",zone="az1"}', values: _x10 4x19 stale}
  - {series: 'sparehost_zone_frozen{instance="a",job="sparehost",zone="az2"}', values: _ 0x8 1x19 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="b",job="sparehost",landing="spare",zone="az1"}', values: _x39 4x10 stale}
  - {series: 'sparehost_zone_frozen{instance="b",job="sparehost",zone="az2"}', values: _x39 1x10 0x10 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",job="sparehost",zone="az1"}', value: 20}
    - {labels: '{alertname="SparehostZoneFrozen",job="sparehost",zone="az2"}', value: 15}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",job="sparehost",zone="az1"}', value: 30}
    - {labels: '{alertname="SparehostZoneFrozen",job="sparehost",zone="az2"}', value: 35}
- name: a restart brings back nothing that had ended
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x19 0 1x39 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x19 stale 1x39 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x19 stale 1x39 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x19 stale 1260x39 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x19 stale 300x39 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x18 stale 0x13 840x25 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x3 stale 0x13 2100x13 2940x11 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="spare",zone="az1"}', values: _x5 4x3 stale}
  - {series: 'sparehost_zone_frozen{instance="a",job="sparehost",zone="az1"}', values: _x5 1x3 0x10 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: a host stays down when the exporter is gone
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x29 0x30 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x29 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x29 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x29 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x29 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x28 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x3 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="spare",zone="az1"}', values: _x10 4x19 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",job="sparehost",zone="az1"}', value: 20}
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 35}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",job="sparehost",zone="az1"}', value: 41}
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 26}
- name: a zone outage gives one page across a restart
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x39 0x2 1x107 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x39 stale _x2 1x107 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x39 stale _x2 1x107 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x39 stale _x2 2580x107 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x39 stale _x2 300x107 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x38 stale _x2 0 60x106 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x3 stale _x2 0 2640x4 2940x4 3240x4 3540x4 3840x4 4140x4 4440x4 4740x4 5040x4 5340x4 5640x4 5940x4 6240x4 6540x4 6840x4 7140x4 7440x4 7740x4 8040x4 8340x4 8640x4 8940x1 stale}
  - {series: 'sparehost_zone_frozen{instance="a",job="sparehost",zone="az1"}', values: _ 0x8 1x29 stale _x3 1x106 stale}
  - {series: 'sparehost_hosts{instance="a",job="sparehost",status="down",zone="az1"}', values: _ 3x38 stale _x3 3x106 stale}
  - {series: 'sparehost_hosts{instance="a",job="sparehost",status="pending",zone="az1"}', values: _ 1x38 stale _x3 1x106 stale}
  - {series: 'sparehost_hosts{instance="a",job="sparehost",status="spare",zone="az1"}', values: _ 1x38 stale _x3 1x106 stale}
  - {series: 'sparehost_hosts{instance="a",job="sparehost",status="excluded",zone="az1"}', values: _ 20x38 stale _x3 20x106 stale}
  - {series: 'sparehost_partition_tolerated_failures{instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 1x8 0x29 stale _x3 0x106 stale}
  - {series: 'sparehost_partition_wanted_spares{instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 1x38 stale _x3 1x106 stale}
  - {series: 'sparehost_protected_vms{instance="a",job="sparehost",zone="az1"}', values: _ 40x8 10x29 stale _x3 10x106 stale}
  - {series: 'sparehost_vms{instance="a",job="sparehost",status="down",zone="az1"}', values: _ 30x38 stale _x3 30x106 stale}
  - {series: 'sparehost_vms{instance="a",job="sparehost",status="pending",zone="az1"}', values: _ 10x38 stale _x3 10x106 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="spare",zone="az1"}', values: _x10 10x29 stale _x3 10x106 stale}
  - {series: 'sparehost_down_host_vms{host="h2",instance="a",job="sparehost",landing="spare",zone="az1"}', values: _x10 10x29 stale _x3 10x106 stale}
  - {series: 'sparehost_down_host_vms{host="h3",instance="a",job="sparehost",landing="spare",zone="az1"}', values: _x10 10x29 stale _x3 10x106 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 150m
    exp_samples:
    - {labels: '{alertname="SparehostZoneFrozen",job="sparehost",zone="az1"}', value: 15}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 150m
    exp_samples:
    - {labels: '{alertname="SparehostZoneFrozen",job="sparehost",zone="az1"}', value: 136}
- name: a freeze with another cause does not hide a down host
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_zone_frozen{instance="a",job="sparehost",zone="az1"}', values: _ 1x59 stale}
  - {series: 'sparehost_hosts{instance="a",job="sparehost",status="down",zone="az1"}', values: _ 1x59 stale}
  - {series: 'sparehost_hosts{instance="a",job="sparehost",status="protected",zone="az1"}', values: _ 30x59 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="spare",zone="az1"}', values: _x30 10x30 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostZoneFrozen",job="sparehost",zone="az1"}', value: 6}
    - {labels: '{alertname="SparehostVMsOnDownHost",job="sparehost",zone="az1"}', value: 40}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostZoneFrozen",job="sparehost",zone="az1"}', value: 55}
    - {labels: '{alertname="SparehostVMsOnDownHost",job="sparehost",zone="az1"}', value: 21}
- name: an outage in one installation hides nothing in another
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost",region="east"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost",region="east"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",region="east",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost",region="east"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost",region="east"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",region="east",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost",region="east"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'up{instance="a",job="sparehost",region="west"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost",region="west"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",region="west",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost",region="west"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost",region="west"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",region="west",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost",region="west"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_zone_frozen{instance="a",job="sparehost",region="east",zone="az1"}', values: _ 1x59 stale}
  - {series: 'sparehost_hosts{instance="a",job="sparehost",region="east",status="down",zone="az1"}', values: _ 3x59 stale}
  - {series: 'sparehost_hosts{instance="a",job="sparehost",region="east",status="pending",zone="az1"}', values: _ 1x59 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="spare",region="east",zone="az1"}', values: _x10 10x50 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="spare",region="west",zone="az1"}', values: _x10 5x50 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostZoneFrozen",job="sparehost",region="east",zone="az1"}', value: 6}
    - {labels: '{alertname="SparehostVMsOnDownHost",job="sparehost",region="west",zone="az1"}', value: 20}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostZoneFrozen",job="sparehost",region="east",zone="az1"}', value: 55}
    - {labels: '{alertname="SparehostVMsOnDownHost",job="sparehost",region="west",zone="az1"}', value: 41}
- name: a short freeze is quiet
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_zone_frozen{instance="a",job="sparehost",zone="az1"}', values: _ 0x8 1x3 0x46 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: lasting gaps in cover warn across a restart
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x39 0x2 1x107 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x39 stale _x2 1x107 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x39 stale _x2 1x107 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x39 stale _x2 2580x107 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x39 stale _x2 300x107 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x38 stale _x2 0 60x106 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x3 stale _x2 0 2640x4 2940x4 3240x4 3540x4 3840x4 4140x4 4440x4 4740x4 5040x4 5340x4 5640x4 5940x4 6240x4 6540x4 6840x4 7140x4 7440x4 7740x4 8040x4 8340x4 8640x4 8940x1 stale}
  - {series: 'sparehost_partition_tolerated_failures{instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 1x8 0x29 stale _x3 0x55 1x50 stale}
  - {series: 'sparehost_partition_wanted_spares{instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 1x38 stale _x3 1x106 stale}
  - {series: 'sparehost_protected_vms{instance="a",job="sparehost",zone="az1"}', values: _ 50x8 49x29 stale _x3 49x106 stale}
  - {series: 'sparehost_vms{instance="a",job="sparehost",status="protected",zone="az1"}', values: _ 40x38 stale _x3 40x106 stale}
  - {series: 'sparehost_vms{instance="a",job="sparehost",status="partial",zone="az1"}', values: _ 10x38 stale _x3 10x106 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 150m
    exp_samples:
    - {labels: '{alertname="SparehostPartitionWithoutSpare",job="sparehost",partition="p1",zone="az1"}', value: 70}
    - {labels: '{alertname="SparehostVMsUnprotected",job="sparehost",zone="az1"}', value: 130}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 150m
    exp_samples:
    - {labels: '{alertname="SparehostPartitionWithoutSpare",job="sparehost",partition="p1",zone="az1"}', value: 30}
    - {labels: '{alertname="SparehostVMsUnprotected",job="sparehost",zone="az1"}', value: 21}
- name: what is left out on purpose is quiet
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x150 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x150 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x150 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x150 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x150 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x149 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 3660x4 3960x4 4260x4 4560x4 4860x4 5160x4 5460x4 5760x4 6060x4 6360x4 6660x4 6960x4 7260x4 7560x4 7860x4 8160x4 8460x4 8760x4 stale}
  - {series: 'sparehost_partition_tolerated_failures{instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 0x149 stale}
  - {series: 'sparehost_partition_wanted_spares{instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 0x149 stale}
  - {series: 'sparehost_protected_vms{instance="a",job="sparehost",zone="az1"}', values: _ 50x149 stale}
  - {series: 'sparehost_vms{instance="a",job="sparehost",status="protected",zone="az1"}', values: _ 50x149 stale}
  - {series: 'sparehost_vms{instance="a",job="sparehost",status="excluded",zone="az1"}', values: _ 7x149 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 150m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 150m
    exp_samples: []
- name: short gaps on one host after another do not add up but hide no lasting one
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x150 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x150 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x150 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x150 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x150 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x149 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 3660x4 3960x4 4260x4 4560x4 4860x4 5160x4 5460x4 5760x4 6060x4 6360x4 6660x4 6960x4 7260x4 7560x4 7860x4 8160x4 8460x4 8760x4 stale}
  - {series: 'sparehost_zone_vms_lacking_spare{instance="a",job="sparehost",zone="az1"}', values: _ 1x149 stale}
  - {series: 'sparehost_vms_lacking_spare{host="h0",instance="a",job="sparehost",zone="az1"}', values: _ 1x8 stale _x19 1x9 stale _x19 1x9 stale _x19 1x9 stale _x19 1x9 stale _x19 1 stale}
  - {series: 'sparehost_vms_lacking_spare{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 1x9 stale _x19 1x9 stale _x19 1x9 stale _x19 1x9 stale _x19 1x9 stale}
  - {series: 'sparehost_vms_lacking_spare{host="h2",instance="a",job="sparehost",zone="az1"}', values: _x20 1x9 stale _x19 1x9 stale _x19 1x9 stale _x19 1x9 stale _x19 1x9 stale}
  - {series: 'sparehost_zone_vms_lacking_spare{instance="a",job="sparehost",zone="az2"}', values: _ 2x149 stale}
  - {series: 'sparehost_vms_lacking_spare{host="h0",instance="a",job="sparehost",zone="az2"}', values: _ 1x8 stale _x19 1x9 stale _x19 1x9 stale _x19 1x9 stale _x19 1x9 stale _x19 1 stale}
  - {series: 'sparehost_vms_lacking_spare{host="h1",instance="a",job="sparehost",zone="az2"}', values: _x10 1x9 stale _x19 1x9 stale _x19 1x9 stale _x19 1x9 stale _x19 1x9 stale}
  - {series: 'sparehost_vms_lacking_spare{host="h2",instance="a",job="sparehost",zone="az2"}', values: _x20 1x9 stale _x19 1x9 stale _x19 1x9 stale _x19 1x9 stale _x19 1x9 stale}
  - {series: 'sparehost_vms_lacking_spare{host="lasting",instance="a",job="sparehost",zone="az2"}', values: _ 1x149 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 150m
    exp_samples:
    - {labels: '{alertname="SparehostVMsUnprotected",job="sparehost",zone="az2"}', value: 121}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 150m
    exp_samples:
    - {labels: '{alertname="SparehostVMsUnprotected",job="sparehost",zone="az2"}', value: 30}
- name: a lasting gap warns once across an upgrade of the exporter and a restart
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x39 0x2 1x86 0x2 1x27 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x39 stale _x2 1x86 stale _x2 1x27 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x39 stale _x2 1x86 stale _x2 1x27 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x39 stale _x2 2580x86 stale _x2 7980x27 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x39 stale _x2 300x86 stale _x2 300x27 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x38 stale _x2 0 60x85 stale _x2 0 60x26 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x3 stale _x2 0 2640x4 2940x4 3240x4 3540x4 3840x4 4140x4 4440x4 4740x4 5040x4 5340x4 5640x4 5940x4 6240x4 6540x4 6840x4 7140x4 7440x4 7740 stale _x2 0 8040x4 8340x4 8640x4 8940x4 9240x4 9540x1 stale}
  - {series: 'sparehost_protected_vms{instance="a",job="sparehost",zone="az1"}', values: _ 49x38 stale _x3 49x85 stale _x3 49x26 stale}
  - {series: 'sparehost_vms{instance="a",job="sparehost",status="protected",zone="az1"}', values: _ 40x38 stale _x3 40x85 stale _x3 40x26 stale}
  - {series: 'sparehost_vms{instance="a",job="sparehost",status="partial",zone="az1"}', values: _ 10x38 stale _x3 10x85 stale _x3 10x26 stale}
  - {series: 'sparehost_zone_vms_lacking_spare{instance="a",job="sparehost",zone="az1"}', values: _x44 1x85 stale _x3 1x26 stale}
  - {series: 'sparehost_vms_lacking_spare{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x44 1x85 stale _x3 1x26 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 160m
    exp_samples:
    - {labels: '{alertname="SparehostVMsUnprotected",job="sparehost",zone="az1"}', value: 121}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 160m
    exp_samples:
    - {labels: '{alertname="SparehostVMsUnprotected",job="sparehost",zone="az1"}', value: 40}
- name: a broker that stays away warns
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_problem{instance="a",job="sparehost",symptom="monitor-failing"}', values: 0x9 1x29 0x20 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostMonitorFailing",job="sparehost"}', value: 25}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostMonitorFailing",job="sparehost"}', value: 15}
- name: a broker restart is quiet
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_problem{instance="a",job="sparehost",symptom="monitor-failing"}', values: 0x9 1x4 0x45 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: lasting refusals of nova warn
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_problem{instance="a",job="sparehost",symptom="nova-errors"}', values: 0x9 1x50 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostNovaErrors",job="sparehost"}', value: 40}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostNovaErrors",job="sparehost"}', value: 21}
- name: spares that cortex does not hold warn across a restart
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x29 0x1 1x28 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x29 stale _ 1x28 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x29 stale _ 1x28 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x29 stale _ 1920x28 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x29 stale _ 300x28 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x28 stale _ 0x3 240x24 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x3 stale _ 0x3 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_problem{instance="a",job="sparehost",symptom="spares-not-held"}', values: 0x9 1x19 stale _ 0x3 1x13 0x10 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostSparesNotHeld",job="sparehost"}', value: 25}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostSparesNotHeld",job="sparehost"}', value: 25}
- name: a degraded booking warns ahead of its window and across a restart
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x29 0x2 1x27 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x29 stale _x2 1x27 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x29 stale _x2 1x27 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x29 stale _x2 1980x27 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x29 stale _x2 300x27 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x28 stale _x2 0 60x26 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x3 stale _x2 0 2040x4 2340x4 2640x4 2940x4 3240x4 3540x1 stale}
  - {series: 'sparehost_booking_start_timestamp_seconds{booking="b1",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 36000x28 stale _x3 36000x26 stale}
  - {series: 'sparehost_booking_missing_spares{booking="b1",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 2x28 stale _x3 2x26 stale}
  - {series: 'sparehost_booking_degraded{booking="b1",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 0x8 1x19 stale _x3 1x15 0x10 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostBookingShort",booking="b1",job="sparehost",partition="p1",zone="az1"}', value: 25}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostBookingShort",booking="b1",job="sparehost",partition="p1",zone="az1"}', value: 25}
- name: a booking that is not ready in its window warns
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_booking_start_timestamp_seconds{booking="b1",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 1800x59 stale}
  - {series: 'sparehost_booking_missing_spares{booking="b1",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 2x18 1x40 stale}
  - {series: 'sparehost_booking_degraded{booking="b1",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 0x59 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostBookingShort",booking="b1",job="sparehost",partition="p1",zone="az1"}', value: 45}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostBookingShort",booking="b1",job="sparehost",partition="p1",zone="az1"}', value: 16}
- name: a booking that is ready in time is quiet
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_booking_start_timestamp_seconds{booking="b1",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 2400x59 stale}
  - {series: 'sparehost_booking_missing_spares{booking="b1",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 2x36 0x22 stale}
  - {series: 'sparehost_booking_degraded{booking="b1",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 0x59 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: a second failed drain warns across a change of leader
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x29 0x30 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x29 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x29 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x29 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x29 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x28 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x3 stale}
  - {series: 'up{instance="b",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="b",job="sparehost"}', values: 0x30 1x29 stale}
  - {series: 'sparehost_exporter_info{instance="b",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="b",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="b",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="b",job="sparehost",step="discover"}', values: 0x31 60x28 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="b",job="sparehost"}', values: 0x31 1920x4 2220x4 2520x4 2820x4 3120x4 3420x3 stale}
  - {series: 'sparehost_spare_terminal_failures_total{instance="a",job="sparehost",partition="p1"}', values: _ 7x8 8x19 stale}
  - {series: 'sparehost_spare_terminal_failures_total{instance="b",job="sparehost",partition="p1"}', values: _x32 9x28 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostDrainsFailing",job="sparehost",partition="p1"}', value: 37}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostDrainsFailing",job="sparehost",partition="p1"}', value: 24}
- name: one failed drain is quiet
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_spare_terminal_failures_total{instance="a",job="sparehost",partition="p1"}', values: _ 7x8 8x50 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: spares that stay misplaced warn unless they wait for a maintenance
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x400 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x400 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x400 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x400 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x400 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x399 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 3660x4 3960x4 4260x4 4560x4 4860x4 5160x4 5460x4 5760x4 6060x4 6360x4 6660x4 6960x4 7260x4 7560x4 7860x4 8160x4 8460x4 8760x4 9060x4 9360x4 9660x4 9960x4 10260x4 10560x4 10860x4 11160x4 11460x4 11760x4 12060x4 12360x4 12660x4 12960x4 13260x4 13560x4 13860x4 14160x4 14460x4 14760x4 15060x4 15360x4 15660x4 15960x4 16260x4 16560x4 16860x4 17160x4 17460x4 17760x4 18060x4 18360x4 18660x4 18960x4 19260x4 19560x4 19860x4 20160x4 20460x4 20760x4 21060x4 21360x4 21660x4 21960x4 22260x4 22560x4 22860x4 23160x4 23460x4 23760x4 stale}
  - {series: 'sparehost_misplaced_spares{instance="a",job="sparehost",zone="az1"}', values: _ 0x8 2x189 1x200 stale}
  - {series: 'sparehost_misplaced_spares{instance="a",job="sparehost",zone="az2"}', values: _ 0x8 2x189 0x200 stale}
  - {series: 'sparehost_maintenance_misplaced_spares{instance="a",job="sparehost",zone="az1"}', values: _x100 1x99 stale}
  - {series: 'sparehost_misplaced_spares{instance="a",job="sparehost",zone="az3"}', values: _x10 1x390 stale}
  - {series: 'sparehost_maintenance_misplaced_spares{instance="a",job="sparehost",zone="az3"}', values: _x10 1x390 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 400m
    exp_samples:
    - {labels: '{alertname="SparehostSparesMisplaced",job="sparehost",zone="az1"}', value: 370}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 400m
    exp_samples:
    - {labels: '{alertname="SparehostSparesMisplaced",job="sparehost",zone="az1"}', value: 31}
- name: a pool that stays violated warns across a restart
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x39 0x2 1x57 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x39 stale _x2 1x57 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x39 stale _x2 1x57 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x39 stale _x2 2580x57 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x39 stale _x2 300x57 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x38 stale _x2 0 60x56 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x3 stale _x2 0 2640x4 2940x4 3240x4 3540x4 3840x4 4140x4 4440x4 4740x4 5040x4 5340x4 5640x4 5940x1 stale}
  - {series: 'sparehost_violated_pools{instance="a",job="sparehost"}', values: _ 0x8 3x29 stale _x3 3x45 0x10 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 100m
    exp_samples:
    - {labels: '{alertname="SparehostPoolsViolated",job="sparehost"}', value: 70}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 100m
    exp_samples:
    - {labels: '{alertname="SparehostPoolsViolated",job="sparehost"}', value: 20}
- name: short hosts give one warning for their zone across a slow restart
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x44 0x2 1x72 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x44 stale _x2 1x72 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x44 stale _x2 1x72 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x44 stale _x2 2880x72 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x44 stale _x2 300x72 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x43 stale _x2 0x34 2100x37 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x3 stale _x2 0x34 4980x34 7080x2 stale}
  - {series: 'sparehost_unplaced_vms{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 2x14 stale}
  - {series: 'sparehost_unplaced_vms{host="h2",instance="a",job="sparehost",zone="az1"}', values: _x20 1x24 stale _x37 1x1 stale}
  - {series: 'sparehost_unplaced_vms{host="h3",instance="a",job="sparehost",zone="az1"}', values: _x30 4x14 stale _x37 4x1 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 120m
    exp_samples:
    - {labels: '{alertname="SparehostVMsWouldStayDown",job="sparehost",zone="az1"}', value: 39}
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 64}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 120m
    exp_samples:
    - {labels: '{alertname="SparehostVMsWouldStayDown",job="sparehost",zone="az1"}', value: 76}
    - {labels: '{alertname="SparehostStalled",job="sparehost"}', value: 19}
- name: a zone that is short only now and then is quiet
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x180 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x180 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x180 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x180 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x180 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x179 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 3660x4 3960x4 4260x4 4560x4 4860x4 5160x4 5460x4 5760x4 6060x4 6360x4 6660x4 6960x4 7260x4 7560x4 7860x4 8160x4 8460x4 8760x4 9060x4 9360x4 9660x4 9960x4 10260x4 10560x4 stale}
  - {series: 'sparehost_unplaced_vms{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 1x24 stale _x44 1x9 stale _x29 1x9 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 180m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 180m
    exp_samples: []
- name: a zone that is short most of the time warns once
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x180 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x180 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x180 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x180 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x180 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x179 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 3660x4 3960x4 4260x4 4560x4 4860x4 5160x4 5460x4 5760x4 6060x4 6360x4 6660x4 6960x4 7260x4 7560x4 7860x4 8160x4 8460x4 8760x4 9060x4 9360x4 9660x4 9960x4 10260x4 10560x4 stale}
  - {series: 'sparehost_unplaced_vms{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x30 1x19 stale _x9 1x19 stale _x9 1x19 stale _x9 1x19 stale _x9 1x19 stale _x9 1 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 180m
    exp_samples:
    - {labels: '{alertname="SparehostVMsWouldStayDown",job="sparehost",zone="az1"}', value: 69}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 180m
    exp_samples:
    - {labels: '{alertname="SparehostVMsWouldStayDown",job="sparehost",zone="az1"}', value: 112}
- name: a vm that nova never evacuates has its own warning and hides no lack of room
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x44 0x2 1x102 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x44 stale _x2 1x102 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x44 stale _x2 1x102 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x44 stale _x2 2880x102 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x44 stale _x2 300x102 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x43 stale _x2 0 60x101 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x3 stale _x2 0 2940x4 3240x4 3540x4 3840x4 4140x4 4440x4 4740x4 5040x4 5340x4 5640x4 5940x4 6240x4 6540x4 6840x4 7140x4 7440x4 7740x4 8040x4 8340x4 8640x4 8940x1 stale}
  - {series: 'sparehost_unplaced_vms{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 1x34 stale _x3 1x10 3x39 1x50 stale}
  - {series: 'sparehost_not_evacuable_vms{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 1x34 stale _x3 1x101 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 150m
    exp_samples:
    - {labels: '{alertname="SparehostVMsNotEvacuable",job="sparehost",zone="az1"}', value: 40}
    - {labels: '{alertname="SparehostVMsWouldStayDown",job="sparehost",zone="az1"}', value: 89}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 150m
    exp_samples:
    - {labels: '{alertname="SparehostVMsNotEvacuable",job="sparehost",zone="az1"}', value: 111}
    - {labels: '{alertname="SparehostVMsWouldStayDown",job="sparehost",zone="az1"}', value: 41}
- name: room that runs out warns once while it wavers and across a restart
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x89 0x1 1x58 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x89 stale _ 1x58 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x89 stale _ 1x58 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x89 stale _ 5520x58 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x89 stale _ 300x58 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x88 stale _ 0 60x57 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 3660x4 3960x4 4260x4 4560x4 4860x4 5160x3 stale _ 0 5580x4 5880x4 6180x4 6480x4 6780x4 7080x4 7380x4 7680x4 7980x4 8280x4 8580x4 8880x2 stale}
  - {series: 'sparehost_vms{instance="a",job="sparehost",status="protected",zone="az1"}', values: _ 200x88 stale _x2 200x57 stale}
  - {series: 'sparehost_vms{instance="a",job="sparehost",status="excluded",zone="az1"}', values: _ 900x88 stale _x2 900x57 stale}
  - {series: 'sparehost_headroom_vms{flavor="small",instance="a",job="sparehost",zone="az1"}', values: _ 30x8 9x19 11x9 8x39 12x9 stale _x9 12x29 15x20 stale}
  - {series: 'sparehost_headroom_vms{flavor="huge",instance="a",job="sparehost",zone="az1"}', values: _ 0x88 stale _x9 0x50 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 150m
    exp_samples:
    - {labels: '{alertname="SparehostRoomLow",job="sparehost",zone="az1"}', value: 70}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 150m
    exp_samples:
    - {labels: '{alertname="SparehostRoomLow",job="sparehost",zone="az1"}', value: 60}
- name: room that a maintenance or a failure takes gives no warning of its own
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x100 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x100 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x100 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x100 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x100 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x99 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 3660x4 3960x4 4260x4 4560x4 4860x4 5160x4 5460x4 5760x4 stale}
  - {series: 'sparehost_vms{instance="a",job="sparehost",status="protected",zone="az1"}', values: _ 200x99 stale}
  - {series: 'sparehost_vms{instance="a",job="sparehost",status="excluded",zone="az1"}', values: _ 900x99 stale}
  - {series: 'sparehost_headroom_vms{flavor="small",instance="a",job="sparehost",zone="az1"}', values: _ 30x8 0x90 stale}
  - {series: 'sparehost_headroom_vms{flavor="huge",instance="a",job="sparehost",zone="az1"}', values: _ 0x99 stale}
  - {series: 'sparehost_vms{instance="a",job="sparehost",status="protected",zone="az2"}', values: _ 200x99 stale}
  - {series: 'sparehost_vms{instance="a",job="sparehost",status="excluded",zone="az2"}', values: _ 900x99 stale}
  - {series: 'sparehost_headroom_vms{flavor="small",instance="a",job="sparehost",zone="az2"}', values: _ 30x8 0x90 stale}
  - {series: 'sparehost_headroom_vms{flavor="huge",instance="a",job="sparehost",zone="az2"}', values: _ 0x99 stale}
  - {series: 'sparehost_maintenance_hosts{instance="a",job="sparehost",zone="az1"}', values: _ 0x8 1x90 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="",zone="az2"}', values: _x10 5x90 stale}
  - {series: 'sparehost_incident_start_timestamp_seconds{host="h1",instance="a",job="sparehost",zone="az2"}', values: _x10 600.5x90 stale}
  - {series: 'sparehost_incident_evacuation_begun{host="h1",instance="a",job="sparehost",zone="az2"}', values: _x10 0x90 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 100m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az2"}', value: 13}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 100m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",failed_at="600",job="sparehost",zone="az2"}', value: 88}
- name: a short host that is down already gives only its page
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_unplaced_vms{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 2x50 stale}
  - {series: 'sparehost_not_evacuable_vms{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 1x50 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 5x50 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",job="sparehost",zone="az1"}', value: 20}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",job="sparehost",zone="az1"}', value: 41}
- name: a down host does not hide that the next failure has no room
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_down_host_vms{host="h1",instance="a",job="sparehost",landing="",zone="az1"}', values: _x10 5x50 stale}
  - {series: 'sparehost_unplaced_vms{host="h2",instance="a",job="sparehost",zone="az1"}', values: _x10 2x50 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",job="sparehost",zone="az1"}', value: 20}
    - {labels: '{alertname="SparehostVMsWouldStayDown",job="sparehost",zone="az1"}', value: 39}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostVMsOnDownHost",job="sparehost",zone="az1"}', value: 41}
    - {labels: '{alertname="SparehostVMsWouldStayDown",job="sparehost",zone="az1"}', value: 22}
- name: short hosts add nothing to a freeze or to its end
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x90 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x90 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x90 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x90 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x90 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x89 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 3660x4 3960x4 4260x4 4560x4 4860x4 5160x4 stale}
  - {series: 'sparehost_zone_frozen{instance="a",job="sparehost",zone="az1"}', values: _ 0x8 1x49 0x30 stale}
  - {series: 'sparehost_unplaced_vms{host="h1",instance="a",job="sparehost",zone="az1"}', values: _x10 2x49 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 90m
    exp_samples:
    - {labels: '{alertname="SparehostZoneFrozen",job="sparehost",zone="az1"}', value: 15}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 90m
    exp_samples:
    - {labels: '{alertname="SparehostZoneFrozen",job="sparehost",zone="az1"}', value: 45}
- name: an installation that wants no spares warns only of vms that would stay down
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost",region="east"}', values: 1x150 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost",region="east"}', values: 1x150 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",region="east",store="kubernetes"}', values: 1x150 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost",region="east"}', values: 0x150 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost",region="east"}', values: 300x150 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",region="east",step="discover"}', values: 0 60x149 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost",region="east"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 3660x4 3960x4 4260x4 4560x4 4860x4 5160x4 5460x4 5760x4 6060x4 6360x4 6660x4 6960x4 7260x4 7560x4 7860x4 8160x4 8460x4 8760x4 stale}
  - {series: 'up{instance="a",job="sparehost",region="west"}', values: 1x150 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost",region="west"}', values: 1x150 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",region="west",store="kubernetes"}', values: 1x150 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost",region="west"}', values: 0x150 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost",region="west"}', values: 300x150 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",region="west",step="discover"}', values: 0 60x149 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost",region="west"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 3660x4 3960x4 4260x4 4560x4 4860x4 5160x4 5460x4 5760x4 6060x4 6360x4 6660x4 6960x4 7260x4 7560x4 7860x4 8160x4 8460x4 8760x4 stale}
  - {series: 'sparehost_wants_spares{instance="a",job="sparehost",region="east"}', values: _ 0x149 stale}
  - {series: 'sparehost_protected_vms{instance="a",job="sparehost",region="east",zone="az1"}', values: _ 0x149 stale}
  - {series: 'sparehost_vms{instance="a",job="sparehost",region="east",status="unprotected",zone="az1"}', values: _ 50x149 stale}
  - {series: 'sparehost_partition_tolerated_failures{instance="a",job="sparehost",partition="p1",region="east",zone="az1"}', values: _ 0x149 stale}
  - {series: 'sparehost_partition_wanted_spares{instance="a",job="sparehost",partition="p1",region="east",zone="az1"}', values: _ 0x149 stale}
  - {series: 'sparehost_partition_vms{instance="a",job="sparehost",partition="p1",region="east",zone="az1"}', values: _ 50x149 stale}
  - {series: 'sparehost_unplaced_vms{host="h1",instance="a",job="sparehost",region="east",zone="az1"}', values: _x10 2x140 stale}
  - {series: 'sparehost_wants_spares{instance="a",job="sparehost",region="west"}', values: _ 1x149 stale}
  - {series: 'sparehost_protected_vms{instance="a",job="sparehost",region="west",zone="az1"}', values: _ 0x149 stale}
  - {series: 'sparehost_vms{instance="a",job="sparehost",region="west",status="unprotected",zone="az1"}', values: _ 50x149 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 150m
    exp_samples:
    - {labels: '{alertname="SparehostVMsWouldStayDown",job="sparehost",region="east",zone="az1"}', value: 39}
    - {labels: '{alertname="SparehostVMsUnprotected",job="sparehost",region="west",zone="az1"}', value: 121}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 150m
    exp_samples:
    - {labels: '{alertname="SparehostVMsWouldStayDown",job="sparehost",region="east",zone="az1"}', value: 112}
    - {labels: '{alertname="SparehostVMsUnprotected",job="sparehost",region="west",zone="az1"}', value: 30}
- name: a standby does not switch off the wish for spares
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x150 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x150 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x150 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x150 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x150 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x149 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 3660x4 3960x4 4260x4 4560x4 4860x4 5160x4 5460x4 5760x4 6060x4 6360x4 6660x4 6960x4 7260x4 7560x4 7860x4 8160x4 8460x4 8760x4 stale}
  - {series: 'sparehost_wants_spares{instance="a",job="sparehost"}', values: _ 1x149 stale}
  - {series: 'sparehost_protected_vms{instance="a",job="sparehost",zone="az1"}', values: _ 0x149 stale}
  - {series: 'sparehost_vms{instance="a",job="sparehost",status="unprotected",zone="az1"}', values: _ 50x149 stale}
  - {series: 'up{instance="b",job="sparehost"}', values: 1x150 stale}
  - {series: 'sparehost_leader{instance="b",job="sparehost"}', values: 0x150 stale}
  - {series: 'sparehost_exporter_info{instance="b",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x150 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="b",job="sparehost"}', values: 0x150 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="b",job="sparehost"}', values: 300x150 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="b",job="sparehost",step="discover"}', values: 0x150 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="b",job="sparehost"}', values: 0x150 stale}
  - {series: 'sparehost_wants_spares{instance="b",job="sparehost"}', values: 0x150 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 150m
    exp_samples:
    - {labels: '{alertname="SparehostVMsUnprotected",job="sparehost",zone="az1"}', value: 121}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 150m
    exp_samples:
    - {labels: '{alertname="SparehostVMsUnprotected",job="sparehost",zone="az1"}', value: 30}
- name: a partition needs no spare of its own if it borrows a ready one or runs no vms
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x70 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x70 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x70 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x70 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x70 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x69 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 3660x4 3960x4 stale}
  - {series: 'sparehost_partition_tolerated_failures{instance="a",job="sparehost",partition="borrows-a-ready-one",zone="az1"}', values: _ 1x69 stale}
  - {series: 'sparehost_partition_wanted_spares{instance="a",job="sparehost",partition="borrows-a-ready-one",zone="az1"}', values: _ 1x69 stale}
  - {series: 'sparehost_partition_borrowed_spares{instance="a",job="sparehost",partition="borrows-a-ready-one",zone="az1"}', values: _ 1x69 stale}
  - {series: 'sparehost_partition_vms{instance="a",job="sparehost",partition="borrows-a-ready-one",zone="az1"}', values: _ 9x69 stale}
  - {series: 'sparehost_partition_tolerated_failures{instance="a",job="sparehost",partition="borrows-a-busy-one",zone="az1"}', values: _ 0x69 stale}
  - {series: 'sparehost_partition_wanted_spares{instance="a",job="sparehost",partition="borrows-a-busy-one",zone="az1"}', values: _ 1x69 stale}
  - {series: 'sparehost_partition_borrowed_spares{instance="a",job="sparehost",partition="borrows-a-busy-one",zone="az1"}', values: _ 1x69 stale}
  - {series: 'sparehost_partition_vms{instance="a",job="sparehost",partition="borrows-a-busy-one",zone="az1"}', values: _ 9x69 stale}
  - {series: 'sparehost_partition_tolerated_failures{instance="a",job="sparehost",partition="empty",zone="az1"}', values: _ 0x69 stale}
  - {series: 'sparehost_partition_wanted_spares{instance="a",job="sparehost",partition="empty",zone="az1"}', values: _ 1x69 stale}
  - {series: 'sparehost_partition_borrowed_spares{instance="a",job="sparehost",partition="empty",zone="az1"}', values: _ 0x69 stale}
  - {series: 'sparehost_partition_vms{instance="a",job="sparehost",partition="empty",zone="az1"}', values: _ 0x69 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 70m
    exp_samples:
    - {labels: '{alertname="SparehostPartitionWithoutSpare",job="sparehost",partition="borrows-a-busy-one",zone="az1"}', value: 61}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 70m
    exp_samples:
    - {labels: '{alertname="SparehostPartitionWithoutSpare",job="sparehost",partition="borrows-a-busy-one",zone="az1"}', value: 10}
- name: an overdue maintenance warns across a restart and excuses no gap
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x39 0x2 1x57 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x39 stale _x2 1x57 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x39 stale _x2 1x57 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x39 stale _x2 2580x57 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x39 stale _x2 300x57 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x38 stale _x2 0 60x56 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x3 stale _x2 0 2640x4 2940x4 3240x4 3540x4 3840x4 4140x4 4440x4 4740x4 5040x4 5340x4 5640x4 5940x1 stale}
  - {series: 'sparehost_maintenance_overdue{host="h1",instance="a",job="sparehost",zone="az1"}', values: _ 0x18 1x19 stale _x3 1x45 stale}
  - {series: 'sparehost_partition_tolerated_failures{instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 0x38 stale _x3 0x56 stale}
  - {series: 'sparehost_partition_wanted_spares{instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 1x38 stale _x3 1x56 stale}
  - {series: 'sparehost_partition_uncovered_by_maintenance{instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 1x18 0x19 stale _x3 0x56 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 100m
    exp_samples:
    - {labels: '{alertname="SparehostMaintenanceOverdue",host="h1",job="sparehost",zone="az1"}', value: 25}
    - {labels: '{alertname="SparehostPartitionWithoutSpare",job="sparehost",partition="p1",zone="az1"}', value: 80}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 100m
    exp_samples:
    - {labels: '{alertname="SparehostMaintenanceOverdue",host="h1",job="sparehost",zone="az1"}', value: 65}
    - {labels: '{alertname="SparehostPartitionWithoutSpare",job="sparehost",partition="p1",zone="az1"}', value: 21}
- name: maintenance excuses only the gaps that it causes
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x39 0x90 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x39 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x39 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x39 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x39 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x38 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x3 stale}
  - {series: 'up{instance="b",job="sparehost"}', values: 1x130 stale}
  - {series: 'sparehost_leader{instance="b",job="sparehost"}', values: 0x40 1x89 stale}
  - {series: 'sparehost_exporter_info{instance="b",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x130 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="b",job="sparehost"}', values: 0x130 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="b",job="sparehost"}', values: 300x130 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="b",job="sparehost",step="discover"}', values: 0x41 60x88 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="b",job="sparehost"}', values: 0x41 2520x4 2820x4 3120x4 3420x4 3720x4 4020x4 4320x4 4620x4 4920x4 5220x4 5520x4 5820x4 6120x4 6420x4 6720x4 7020x4 7320x4 7620x3 stale}
  - {series: 'sparehost_partition_tolerated_failures{instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 0x38 stale}
  - {series: 'sparehost_partition_wanted_spares{instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 1x38 stale}
  - {series: 'sparehost_partition_uncovered_by_maintenance{instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 1x38 stale}
  - {series: 'sparehost_partition_tolerated_failures{instance="a",job="sparehost",partition="p2",zone="az1"}', values: _ 0x38 stale}
  - {series: 'sparehost_partition_wanted_spares{instance="a",job="sparehost",partition="p2",zone="az1"}', values: _ 1x38 stale}
  - {series: 'sparehost_partition_uncovered_by_maintenance{instance="a",job="sparehost",partition="p2",zone="az1"}', values: _ 0x38 stale}
  - {series: 'sparehost_vms{instance="a",job="sparehost",status="pending",zone="az1"}', values: _ 50x38 stale}
  - {series: 'sparehost_protected_vms{instance="a",job="sparehost",zone="az1"}', values: _ 0x38 stale}
  - {series: 'sparehost_zone_vms_lacking_spare{instance="a",job="sparehost",zone="az1"}', values: _ 0x38 stale}
  - {series: 'sparehost_unplaced_vms{host="h1",instance="a",job="sparehost",zone="az1"}', values: _ 3x38 stale}
  - {series: 'sparehost_maintenance_unplaced_vms{host="h1",instance="a",job="sparehost",zone="az1"}', values: _ 3x38 stale}
  - {series: 'sparehost_unplaced_vms{host="h1",instance="a",job="sparehost",zone="az2"}', values: _ 4x38 stale}
  - {series: 'sparehost_maintenance_unplaced_vms{host="h1",instance="a",job="sparehost",zone="az2"}', values: _ 3x38 stale}
  - {series: 'sparehost_partition_tolerated_failures{instance="b",job="sparehost",partition="p1",zone="az1"}', values: _x42 0x88 stale}
  - {series: 'sparehost_partition_wanted_spares{instance="b",job="sparehost",partition="p1",zone="az1"}', values: _x42 1x88 stale}
  - {series: 'sparehost_partition_uncovered_by_maintenance{instance="b",job="sparehost",partition="p1",zone="az1"}', values: _x42 1x88 stale}
  - {series: 'sparehost_partition_tolerated_failures{instance="b",job="sparehost",partition="p2",zone="az1"}', values: _x42 0x88 stale}
  - {series: 'sparehost_partition_wanted_spares{instance="b",job="sparehost",partition="p2",zone="az1"}', values: _x42 1x88 stale}
  - {series: 'sparehost_partition_uncovered_by_maintenance{instance="b",job="sparehost",partition="p2",zone="az1"}', values: _x42 0x88 stale}
  - {series: 'sparehost_vms{instance="b",job="sparehost",status="pending",zone="az1"}', values: _x42 50x88 stale}
  - {series: 'sparehost_protected_vms{instance="b",job="sparehost",zone="az1"}', values: _x42 0x88 stale}
  - {series: 'sparehost_zone_vms_lacking_spare{instance="b",job="sparehost",zone="az1"}', values: _x42 0x88 stale}
  - {series: 'sparehost_unplaced_vms{host="h1",instance="b",job="sparehost",zone="az1"}', values: _x42 3x88 stale}
  - {series: 'sparehost_maintenance_unplaced_vms{host="h1",instance="b",job="sparehost",zone="az1"}', values: _x42 3x88 stale}
  - {series: 'sparehost_unplaced_vms{host="h1",instance="b",job="sparehost",zone="az2"}', values: _x42 4x88 stale}
  - {series: 'sparehost_maintenance_unplaced_vms{host="h1",instance="b",job="sparehost",zone="az2"}', values: _x42 3x88 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 130m
    exp_samples:
    - {labels: '{alertname="SparehostPartitionWithoutSpare",job="sparehost",partition="p2",zone="az1"}', value: 61}
    - {labels: '{alertname="SparehostVMsWouldStayDown",job="sparehost",zone="az2"}', value: 30}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 130m
    exp_samples:
    - {labels: '{alertname="SparehostPartitionWithoutSpare",job="sparehost",partition="p2",zone="az1"}', value: 70}
    - {labels: '{alertname="SparehostVMsWouldStayDown",job="sparehost",zone="az2"}', value: 101}
- name: a booking may lack the spare that was lent but no more
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_partition_spares_in_maintenance{instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 1x59 stale}
  - {series: 'sparehost_booking_start_timestamp_seconds{booking="lent",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 0x59 stale}
  - {series: 'sparehost_booking_degraded{booking="lent",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 0x59 stale}
  - {series: 'sparehost_booking_missing_hosts{booking="lent",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 0x59 stale}
  - {series: 'sparehost_booking_missing_spares{booking="lent",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 1x59 stale}
  - {series: 'sparehost_booking_start_timestamp_seconds{booking="later",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 36000x59 stale}
  - {series: 'sparehost_booking_degraded{booking="later",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 1x59 stale}
  - {series: 'sparehost_booking_missing_hosts{booking="later",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 1x59 stale}
  - {series: 'sparehost_booking_missing_spares{booking="later",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 3x59 stale}
  - {series: 'sparehost_booking_start_timestamp_seconds{booking="not-ready",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 0x59 stale}
  - {series: 'sparehost_booking_degraded{booking="not-ready",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 0x59 stale}
  - {series: 'sparehost_booking_missing_hosts{booking="not-ready",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 0x59 stale}
  - {series: 'sparehost_booking_missing_spares{booking="not-ready",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 2x59 stale}
  - {series: 'sparehost_booking_start_timestamp_seconds{booking="too-large",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 36000x59 stale}
  - {series: 'sparehost_booking_degraded{booking="too-large",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 1x59 stale}
  - {series: 'sparehost_booking_missing_hosts{booking="too-large",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 2x59 stale}
  - {series: 'sparehost_booking_missing_spares{booking="too-large",instance="a",job="sparehost",partition="p1",zone="az1"}', values: _ 3x59 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostBookingShort",booking="not-ready",job="sparehost",partition="p1",zone="az1"}', value: 16}
    - {labels: '{alertname="SparehostBookingShort",booking="too-large",job="sparehost",partition="p1",zone="az1"}', value: 16}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostBookingShort",booking="not-ready",job="sparehost",partition="p1",zone="az1"}', value: 45}
    - {labels: '{alertname="SparehostBookingShort",booking="too-large",job="sparehost",partition="p1",zone="az1"}', value: 45}
- name: a credential that could never read masakari is quiet
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_masakari_readable{instance="a",job="sparehost"}', values: _ 0x59 stale}
  - {series: 'sparehost_masakari_findings{fault="unreadable",instance="a",job="sparehost"}', values: _ 1x59 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples: []
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples: []
- name: a masakari that goes away warns across a restart
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x44 0x25 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x44 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x44 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x44 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x44 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x43 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x3 stale}
  - {series: 'sparehost_masakari_readable{instance="a",job="sparehost"}', values: _ 1x8 0x34 stale}
  - {series: 'up{instance="b",job="sparehost"}', values: 1x70 stale}
  - {series: 'sparehost_leader{instance="b",job="sparehost"}', values: 0x46 1x23 stale}
  - {series: 'sparehost_exporter_info{instance="b",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x70 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="b",job="sparehost"}', values: 0x70 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="b",job="sparehost"}', values: 300x70 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="b",job="sparehost",step="discover"}', values: 0x47 60x22 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="b",job="sparehost"}', values: 0x47 2880x4 3180x4 3480x4 3780x4 4080x2 stale}
  - {series: 'sparehost_masakari_readable{instance="b",job="sparehost"}', values: _x48 0x11 1x10 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 70m
    exp_samples:
    - {labels: '{alertname="SparehostMasakariErrors",job="sparehost"}', value: 40}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 70m
    exp_samples:
    - {labels: '{alertname="SparehostMasakariErrors",job="sparehost"}', value: 20}
- name: segments that cannot be kept in step warn even if masakari was never readable
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x60 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x60 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x60 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x60 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x59 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x4 2460x4 2760x4 3060x4 3360x4 stale}
  - {series: 'sparehost_masakari_readable{instance="a",job="sparehost"}', values: _ 0x59 stale}
  - {series: 'sparehost_masakari_findings{fault="not-in-step",instance="a",job="sparehost"}', values: _ 0x8 1x39 0x10 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostMasakariErrors",job="sparehost"}', value: 40}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="SparehostMasakariErrors",job="sparehost"}', value: 10}
- name: hosts that masakari would fail or miss warn once across a restart and a failed reading
  interval: 1m
  input_series:
  - {series: 'up{instance="a",job="sparehost"}', values: 1x39 0x2 1x67 stale}
  - {series: 'sparehost_leader{instance="a",job="sparehost"}', values: 1x39 stale _x2 1x67 stale}
  - {series: 'sparehost_exporter_info{instance="a",job="sparehost",mode="reserve",store="kubernetes"}', values: 1x39 stale _x2 1x67 stale}
  - {series: 'sparehost_start_timestamp_seconds{instance="a",job="sparehost"}', values: 0x39 stale _x2 2580x67 stale}
  - {series: 'sparehost_pass_interval_seconds{instance="a",job="sparehost"}', values: 300x39 stale _x2 300x67 stale}
  - {series: 'sparehost_pass_step_duration_seconds{instance="a",job="sparehost",step="discover"}', values: 0 60x38 stale _x2 0 60x66 stale}
  - {series: 'sparehost_last_good_pass_timestamp_seconds{instance="a",job="sparehost"}', values: 0 60x4 360x4 660x4 960x4 1260x4 1560x4 1860x4 2160x3 stale _x2 0 2640x4 2940x4 3240x4 3540x4 3840x4 4140x4 4440x4 4740x4 5040x4 5340x4 5640x4 5940x4 6240x4 6540x1 stale}
  - {series: 'sparehost_masakari_readable{instance="a",job="sparehost"}', values: _ 1x38 stale _x3 1x35 0x4 1x25 stale}
  - {series: 'sparehost_masakari_host_at_risk{host="h1",instance="a",job="sparehost",risk="fails",zone="az1"}', values: _x10 1x19 stale}
  - {series: 'sparehost_masakari_host_at_risk{host="h2",instance="a",job="sparehost",risk="ignored",zone="az1"}', values: _x20 1x19 stale _x3 1x35 stale _x4 1x14 stale}
  - {series: 'sparehost_masakari_host_at_risk{host="h3",instance="a",job="sparehost",risk="ignored",zone="az2"}', values: _x10 1x29 stale _x3 1x5 stale}
  - {series: 'sparehost_masakari_host_at_risk{host="h4",instance="a",job="sparehost",risk="no-segment",zone="az2"}', values: _x30 1x9 stale _x3 1x35 stale _x4 1x25 stale}
  promql_expr_test:
  - expr: min_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m]) / 60
    eval_time: 110m
    exp_samples:
    - {labels: '{alertname="SparehostMasakariWouldFail",job="sparehost",zone="az1"}', value: 70}
    - {labels: '{alertname="SparehostMasakariHostsMissing",job="sparehost",zone="az2"}', value: 90}
  - expr: count_over_time(max without (alertstate, severity) (timestamp(ALERTS{alertstate="firing"}))[4h:1m])
    eval_time: 110m
    exp_samples:
    - {labels: '{alertname="SparehostMasakariWouldFail",job="sparehost",zone="az1"}', value: 30}
    - {labels: '{alertname="SparehostMasakariHostsMissing",job="sparehost",zone="az2"}', value: 21}
