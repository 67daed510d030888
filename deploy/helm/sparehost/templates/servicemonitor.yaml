{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "sparehost.metadata" (list . "" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "sparehost.selector" . | nindent 6 }}
      app.kubernetes.io/component: exporter
  endpoints:
    {{- /* The graph's edges are most of the series. Scraped apart, they cannot take the verdicts over a sample limit. */}}
    {{- range $edges := list false true }}
    - port: http
      interval: {{ $.Values.serviceMonitor.interval }}
      scheme: {{ include "sparehost.scheme" $ }}
      {{- with $.Values.secrets.tls }}
      tlsConfig:
        serverName: {{ include "sparehost.exporterHost" $ }}
        ca:
          secret: {name: {{ quote . }}, key: ca.crt}
      {{- end }}
      relabelings:
        # That leaves namespace and job, so an alert has the same labels whether or not any pod is left.
        - {action: labeldrop, regex: container|endpoint|service}
      {{- if $edges }}
        # This scrape's `up` has a job of its own, which no alert watches. The edges get the exporter's job, for Grafana.
        - {action: replace, targetLabel: job, replacement: graph-edges}
      metricRelabelings:
        - {action: replace, targetLabel: job, replacement: {{ include "sparehost.name" $ | quote }}}
      path: /metrics/edges
      {{- else }}
      params: {edges: ["false"]}
      {{- end }}
    {{- end }}
{{- end }}
