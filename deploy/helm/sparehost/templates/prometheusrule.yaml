{{- if .Values.kvm.enabled }}
{{- $alerts := .Values.alerts }}
{{- /* Equality only: absent() turns no other matcher into a label, and its result must match this selector. */}}
{{- $matchers := list }}
{{- $scraped := dict "namespace" .Release.Namespace "job" (include "sparehost.name" .) }}
{{- range $label, $value := default $scraped $alerts.targetLabels }}
{{- $matchers = append $matchers (printf "%s=%q" $label $value) }}
{{- end }}
{{- $text := .Files.Get "files/rules.yaml" }}
{{- $text = replace "__DASHBOARD_URL__" (trimSuffix "/" $alerts.dashboardUrl) $text }}
{{- $text = replace "__RUNBOOK_URL__" (trimSuffix "/" $alerts.runbookUrl) $text }}
{{- /* `helm upgrade --reuse-values` does not add a value that the installed chart lacked. */}}
{{- $text = replace "__DOWN_HOST_DELAY__" (default "3m" $alerts.downHostDelay) $text }}
{{- $group := first (fromYaml $text).groups }}
{{- $rules := list }}
{{- range $rule := $group.rules }}
{{- $_ := set $rule "expr" (replace "__SELECTOR__" (join "," $matchers) $rule.expr) }}
{{- if $rule.alert }}
{{- $_ := mergeOverwrite $rule.labels $alerts.labels }}
{{- end }}
{{- if not (has $rule.alert $alerts.disabled) }}
{{- $rules = append $rules $rule }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "sparehost.metadata" (list . "" $alerts.ruleLabels) | nindent 2 }}
spec:
  groups:
    {{- set $group "rules" $rules | list | toYaml | nindent 4 }}
{{- end }}
