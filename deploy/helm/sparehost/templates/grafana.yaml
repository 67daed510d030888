{{- if .Values.grafana.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "sparehost.metadata" (list . "-grafana" .Values.grafana.labels) | nindent 2 }}
  annotations: {{ toJson .Values.grafana.annotations }}
data:
  sparehost.json: |
    {{- .Files.Get "files/grafana.json" | trim | nindent 4 }}
{{- end }}
