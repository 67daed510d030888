{{- $name := include "sparehost.name" . }}
{{- $scheme := include "sparehost.scheme" . }}
{{- $replicas := ternary (int .Values.exporter.replicas) 1 (not (empty (include "sparehost.reserves" .))) }}
{{- $component := dict "app.kubernetes.io/component" "exporter" }}
{{- $selector := merge (include "sparehost.selector" . | fromYaml) $component | toJson }}
{{- $secrets := dict "api" .Values.secrets.apiToken "tls" .Values.secrets.tls "scheduler" .Values.secrets.scheduler }}
{{- $secrets = merge $secrets (dict "clouds" .Values.secrets.clouds "evacuation" .Values.secrets.evacuationToken) }}
{{- $secrets = set $secrets "notifications" .Values.secrets.notifications }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "sparehost.metadata" (list . "-config" $component) | nindent 2 }}
data:
  config.json: |
    {{- include "sparehost.config" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sparehost.metadata" (list . "" $component) | nindent 2 }}
spec:
  replicas: {{ $replicas }}
  selector:
    matchLabels: {{ $selector }}
  template:
    metadata:
      labels:
        {{- include "sparehost.podLabels" (list . "exporter") | nindent 8 }}
      annotations:
        {{- $checksum := dict "checksum/config" (include "sparehost.config" . | sha256sum) }}
        {{- merge $checksum .Values.pods.annotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "sparehost.pod" . | nindent 6 }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{ $selector }}
      containers:
        - name: exporter
          {{- include "sparehost.container" . | nindent 10 }}
          args: [run]
          # Variables and not flags, so that `kubectl exec ... sparehost accept` finds the same store.
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - {name: SPAREHOST_CONFIG, value: /etc/sparehost/config/config.json}
            - {name: SPAREHOST_LISTEN, value: "[::]:9760"}
            # IPv6 needs the brackets, and sparehost drops them for IPv4.
            - {name: SPAREHOST_ADVERTISE_URL, value: "{{ $scheme }}://[$(POD_IP)]:9760"}
            - {name: SPAREHOST_STATE_DIR, value: /var/lib/sparehost}
            {{- if .Values.secrets.clouds }}
            - {name: OS_CLIENT_CONFIG_FILE, value: /etc/sparehost/clouds/clouds.yaml}
            {{- end }}
          ports:
            - {name: http, containerPort: 9760}
          # Readiness is /healthz too. /readyz fails while there is no plan, which would cut the dashboard off from
          # the reason, and block the very rollout that mends it.
          {{- include "sparehost.probes" $scheme | nindent 10 }}
          resources: {{ toJson .Values.exporter.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/sparehost/config, readOnly: true}
            - {name: state, mountPath: /var/lib/sparehost}
            - {name: tmp, mountPath: /tmp}
            {{- range $volume, $secret := $secrets }}
            {{- if $secret }}
            - {name: {{ $volume }}, mountPath: /etc/sparehost/{{ $volume }}, readOnly: true}
            {{- end }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}-config}}
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- range $volume, $secret := $secrets }}
        {{- if $secret }}
        - {name: {{ $volume }}, secret: {secretName: {{ quote $secret }}}}
        {{- end }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "sparehost.metadata" (list . "" $component) | nindent 2 }}
spec:
  selector: {{ $selector }}
  ports:
    - {name: http, port: 9760, targetPort: http}
{{- if gt $replicas 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "sparehost.metadata" (list . "" $component) | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{ $selector }}
{{- end }}
