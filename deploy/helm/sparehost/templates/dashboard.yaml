{{- if .Values.dashboard.enabled }}
{{- $component := dict "app.kubernetes.io/component" "dashboard" }}
{{- $selector := merge (include "sparehost.selector" . | fromYaml) $component | toJson }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sparehost.metadata" (list . "-dashboard" $component) | nindent 2 }}
spec:
  replicas: {{ .Values.dashboard.replicas }}
  selector:
    matchLabels: {{ $selector }}
  template:
    metadata:
      labels:
        {{- include "sparehost.podLabels" (list . "dashboard") | nindent 8 }}
      annotations: {{ toJson .Values.pods.annotations }}
    spec:
      automountServiceAccountToken: false
      {{- include "sparehost.pod" . | nindent 6 }}
      containers:
        - name: dashboard
          {{- include "sparehost.container" . | nindent 10 }}
          args:
            - dashboard
            - --exporter={{ include "sparehost.scheme" . }}://{{ include "sparehost.exporterHost" . }}:9760
            - "--listen=[::]:8050"
            - --path-prefix={{ .Values.dashboard.pathPrefix }}
            {{- if .Values.secrets.apiToken }}
            - --api-token-file=/etc/sparehost/api/token
            {{- end }}
            {{- if .Values.secrets.tls }}
            - --exporter-ca-file=/etc/sparehost/tls/ca.crt
            {{- end }}
          ports:
            - {name: http, containerPort: 8050}
          {{- include "sparehost.probes" "http" | nindent 10 }}
          resources: {{ toJson .Values.dashboard.resources }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.secrets.apiToken }}
            - {name: api, mountPath: /etc/sparehost/api, readOnly: true}
            {{- end }}
            {{- if .Values.secrets.tls }}
            - {name: tls, mountPath: /etc/sparehost/tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with .Values.secrets.apiToken }}
        - {name: api, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with .Values.secrets.tls }}
        - {name: tls, secret: {secretName: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "sparehost.metadata" (list . "-dashboard" $component) | nindent 2 }}
spec:
  selector: {{ $selector }}
  ports:
    - {name: http, port: 8050, targetPort: http}
{{- end }}
