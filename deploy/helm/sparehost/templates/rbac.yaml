{{- $name := include "sparehost.name" . }}
{{- $clusterName := printf "%s:%s" $name .Release.Namespace }}
{{- $shard := toString (default "" .Values.config.shard) }}
{{- $lease := ternary "sparehost" (print "sparehost-shard-" $shard) (empty $shard) }}
{{- $state := ternary "sparehost-state" (print "sparehost-state-" $shard) (empty $shard) }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace) | toJson }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "sparehost.metadata" (list . "" dict) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $clusterName | quote }}
  labels:
    {{- include "sparehost.labels" . | nindent 4 }}
rules:
  {{- if not (include "sparehost.readsCloud" .) }}
  - {apiGroups: [kvm.cloud.sap], resources: [hypervisors], verbs: [list, watch]}
  - {apiGroups: [cobaltcore.cloud], resources: [virtualmachines], verbs: [list, watch]}
  {{- end }}
  - {apiGroups: [cortex.cloud], resources: [reservations], verbs: [list, watch]}
  # To say at the start, and not at the first write, that the CRD is too old.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [reservations.cortex.cloud]
    verbs: [get]
  {{- if include "sparehost.reserves" . }}
  - {apiGroups: [cortex.cloud], resources: [reservations], verbs: [get, create, update, delete]}
  - {apiGroups: [cortex.cloud], resources: [reservations/status], verbs: [update]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $clusterName | quote }}
  labels:
    {{- include "sparehost.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $clusterName | quote }}}
subjects: {{ $subjects }}
{{- if include "sparehost.reserves" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "sparehost.metadata" (list . "" dict) | nindent 2 }}
rules:
  # RBAC cannot limit `create` to one name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $lease }}], verbs: [get, update]}
  {{- if .Values.config.osCloud }}
  # Each evacuation takes a Lease that is named after its host.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, update]}
  {{- end }}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $state }}], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "sparehost.metadata" (list . "" dict) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: {{ $subjects }}
{{- end }}
