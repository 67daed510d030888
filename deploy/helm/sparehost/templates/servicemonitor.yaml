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
    - port: http
      interval: {{ .Values.serviceMonitor.interval }}
      scheme: {{ include "sparehost.scheme" . }}
      {{- with .Values.secrets.tls }}
      tlsConfig:
        serverName: {{ include "sparehost.exporterHost" $ }}
        ca:
          secret: {name: {{ quote . }}, key: ca.crt}
      {{- end }}
      relabelings:
        # That leaves namespace and job, so an alert has the same labels whether or not any pod is left.
        - {action: labeldrop, regex: container|endpoint|service}
{{- end }}
