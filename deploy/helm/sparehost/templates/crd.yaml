{{/*
Replacing Cortex's CRD would drop its fields, and deleting any would delete every reservation.
So it is rendered only where it is known to be missing, and as a hook, which no upgrade or uninstall removes.
*/}}
{{- if .Values.crd.install }}
{{- if not (lookup "v1" "Namespace" "" "kube-system") }}
{{- fail "crd.install must see the cluster to be safe. Leave it off, and run: kubectl create -f deploy/crds/reservations.yaml" }}
{{- end }}
{{- $crd := .Files.Get "files/reservation-crd.yaml" | fromYaml }}
{{- if not (lookup $crd.apiVersion $crd.kind "" $crd.metadata.name) }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/hook" "pre-install,pre-upgrade") }}
{{ toYaml $crd }}
{{- end }}
{{- end }}
