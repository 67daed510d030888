# Critical alerts page; warnings wait for the morning. Put your own receivers in place of the two webhooks.
#
# Both lists of labels below must name every label by which you tell installations apart.
route:
  receiver: tickets
  # With failed_at, a host that fails later gets a page of its own at once, even if you have acknowledged the first.
  group_by: [alertname, failed_at, installation, cluster, namespace, job]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 24h
  routes:
    - matchers: [severity="critical"]
      receiver: pager
      repeat_interval: 4h

receivers:
  - name: pager
    webhook_configs:
      - url: http://127.0.0.1:5001/pager
        send_resolved: true
  - name: tickets
    webhook_configs:
      - url: http://127.0.0.1:5001/tickets
        send_resolved: true

inhibit_rules:
  # During a stall, each warning is either its cause or rests on old verdicts. No page is ever inhibited.
  - source_matchers: [alertname="SparehostStalled"]
    target_matchers: [alertname=~"Sparehost.+", severity="warning"]
    equal: [installation, cluster, namespace, job]
