{{/* A role for the operator, and its binding. Takes root, name, rules and, for a Role, namespace. */}}
{{- define "canaryd.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) -}}
{{- $metadata := dict "name" (printf "%s:%s" (include "canaryd.globalName" .root) .name) -}}
{{- $_ := set $metadata "labels" (include "canaryd.labels" .root | fromYaml) -}}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- trim .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $metadata.name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "canaryd.serviceAccount" .root | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end -}}

{{/* Wherever the operator watches. */}}
{{- define "canaryd.rules.watched" -}}
- apiGroups: [canaryd.dev]
  resources: {{ include "canaryd.kinds" . }}
  verbs: [get, list, watch]
- apiGroups: [canaryd.dev]
  resources: [canaries/status, notifiers/status]
  verbs: [patch]
{{ include "canaryd.rules.events" . }}
{{- if .Values.presets.enabled }}
- apiGroups: [canaryd.dev]
  resources: [plugins]
  verbs: [create, update, delete]
- apiGroups: [canaryd.dev]
  resources: [pluginpresets/status, plugins/status]
  verbs: [patch]
{{- end }}
{{- if (.Values.publicPage).enabled }}
- apiGroups: [canaryd.dev]
  resources: [statuspages/status]
  verbs: [patch]
{{- end }}
{{- if or .Values.presets.enabled .Values.rbac.writeConfigMaps }}
{{ include "canaryd.rules.configMaps" . }}
{{- end }}
{{- if .Values.rbac.readSecrets }}
{{ include "canaryd.rules.secrets" . }}
{{- end }}
{{- if not .Values.namespaces }}
# For a namespaceSelector, and to notice a kind that is installed later.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch]
{{- end }}
{{- range $group, $resources := .Values.rbac.read }}
{{- if $resources }}
- apiGroups: [{{ ternary "" $group (eq $group "core") | quote }}]
  resources: {{ toJson $resources }}
  verbs: [get, list, watch]
{{- end }}
{{- end }}
{{- end -}}

{{/* In the release's namespace. */}}
{{- define "canaryd.rules.home" -}}
# A rule cannot limit the names that are created.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames:
    {{- range include "canaryd.shards" . | fromJsonArray }}
    - {{ .object | quote }}
    {{- end }}
  verbs: [get, update]
{{- if or (not .Values.namespaces) (has .Release.Namespace .Values.namespaces) }}
{{ include "canaryd.rules.secrets" . }}
{{ include "canaryd.rules.configMaps" . }}
{{- end }}
{{- end -}}

{{- define "canaryd.rules.events" -}}
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- end -}}

{{- define "canaryd.rules.secrets" -}}
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch]
{{- end -}}

{{- define "canaryd.rules.configMaps" -}}
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create, update, delete]
{{- end -}}

{{- define "canaryd.rules.configTemplates" -}}
- apiGroups: [canaryd.dev]
  resources: [clusterconfigtemplates]
  verbs: [get, list, watch]
{{- end -}}
