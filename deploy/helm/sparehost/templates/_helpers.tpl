{{/* Short enough for the suffix -dashboard. */}}
{{- define "sparehost.name" -}}
{{- $prefix := ternary "" "sparehost-" (hasPrefix "sparehost" .Release.Name) -}}
{{ print $prefix .Release.Name | replace "." "-" | trunc 53 | trimSuffix "-" }}
{{- end }}

{{- define "sparehost.selector" -}}
app.kubernetes.io/name: sparehost
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "sparehost.labels" -}}
{{ include "sparehost.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the root, a suffix for the name, and further labels. */}}
{{- define "sparehost.metadata" -}}
{{- $root := index . 0 -}}
name: {{ include "sparehost.name" $root }}{{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- merge (include "sparehost.labels" $root | fromYaml) (index . 2) | toYaml | nindent 2 }}
{{- end }}

{{/* Not empty in reserve mode. */}}
{{- define "sparehost.reserves" -}}
{{ if ne (default "reserve" .Values.config.mode) "observe" }}true{{ end }}
{{- end }}

{{/* Not empty if the inventory is OpenStack. */}}
{{- define "sparehost.readsCloud" -}}
{{- $config := .Values.config -}}
{{- $implied := ternary "openstack" "kubernetes" (and (not (empty $config.osCloud)) (empty $config.schedulerUrl)) -}}
{{ if eq (default $implied $config.inventory) "openstack" }}true{{ end }}
{{- end }}

{{- define "sparehost.exporterHost" -}}
{{ include "sparehost.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "sparehost.scheme" -}}
{{ if .Values.secrets.tls }}https{{ else }}http{{ end }}
{{- end }}

{{- define "sparehost.config" -}}
{{- if not (or .Values.config.schedulerUrl .Values.config.osCloud (eq (toString .Values.config.scheduler) "builtin")) }}
{{- fail "set config.schedulerUrl to Cortex's scheduler, or config.scheduler=builtin, or config.osCloud" }}
{{- end }}
{{- if and .Values.config.osCloud (not .Values.secrets.clouds) }}
{{- fail "config.osCloud needs secrets.clouds, the name of a Secret with the key clouds.yaml" }}
{{- end }}
{{- if and .Values.config.monitorNotifications (not .Values.secrets.notifications) }}
{{- fail "config.monitorNotifications needs secrets.notifications, the name of a Secret with the key url" }}
{{- end }}
{{- if and .Values.secrets.notificationsHasCa (not .Values.secrets.notifications) }}
{{- fail "secrets.notificationsHasCa needs secrets.notifications" }}
{{- end }}
{{- $files := dict }}
{{- if include "sparehost.readsCloud" . }}
{{- /* A pod's own disk would lose the reservations, and could not be shared by replicas. */}}
{{- $_ := set $files "store" "kubernetes" }}
{{- end }}
{{- if .Values.secrets.evacuationToken }}
{{- $_ := set $files "evacuationTokenFile" "/etc/sparehost/evacuation/token" }}
{{- end }}
{{- with .Values.secrets.notifications }}
{{- $_ := set $files "notificationUrlFile" "/etc/sparehost/notifications/url" }}
{{- /* `helm template` cannot look, so there the switch must say it. */}}
{{- $keys := default dict (lookup "v1" "Secret" $.Release.Namespace .).data }}
{{- if or $.Values.secrets.notificationsHasCa (hasKey $keys "ca.crt") }}
{{- $_ := set $files "notificationCaFile" "/etc/sparehost/notifications/ca.crt" }}
{{- end }}
{{- end }}
{{- if .Values.secrets.apiToken }}
{{- $_ := set $files "apiTokenFile" "/etc/sparehost/api/token" }}
{{- end }}
{{- if .Values.secrets.tls }}
{{- $_ := set $files "tlsCertFile" "/etc/sparehost/tls/tls.crt" }}
{{- $_ := set $files "tlsKeyFile" "/etc/sparehost/tls/tls.key" }}
{{- end }}
{{- merge $files .Values.config | toPrettyJson }}
{{- end }}

{{/* Takes the root and the component. */}}
{{- define "sparehost.podLabels" -}}
{{- $root := index . 0 -}}
{{- $own := set (include "sparehost.labels" $root | fromYaml) "app.kubernetes.io/component" (index . 1) -}}
{{ merge $own $root.Values.pods.labels | toYaml }}
{{- end }}

{{- define "sparehost.pod" -}}
# Service links would become SPAREHOST_* variables, which are settings.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- range $key, $value := pick .Values.pods "nodeSelector" "tolerations" "priorityClassName" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "sparehost.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (default .Chart.AppVersion .Values.image.tag) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes the scheme. */}}
{{- define "sparehost.probes" -}}
{{- $get := dict "path" "/healthz" "port" "http" "scheme" (upper .) | toJson -}}
startupProbe:
  httpGet: {{ $get }}
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 90
livenessProbe:
  httpGet: {{ $get }}
  periodSeconds: 20
  timeoutSeconds: 10
  failureThreshold: 6
readinessProbe:
  httpGet: {{ $get }}
  periodSeconds: 10
  timeoutSeconds: 10
{{- end }}
