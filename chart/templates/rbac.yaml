{{- range $group, $resources := .Values.rbac.read }}
{{- if and (has $group (list "core" "" "*")) (or (has "secrets" $resources) (has "*" $resources)) }}
{{- fail (printf "rbac.read.%s would take in Secrets: name other kinds one by one, and set rbac.readSecrets or rbac.secretNamespaces" $group) }}
{{- end }}
{{- end }}

{{- if .Values.rbac.create }}
{{- include "canaryd.grant" (dict "root" . "name" "home" "namespace" .Release.Namespace "rules" (include "canaryd.rules.home" .)) }}

{{- range .Values.namespaces | default (list "") }}
{{- include "canaryd.grant" (dict "root" $ "name" "operator" "namespace" . "rules" (include "canaryd.rules.watched" $)) }}
{{- end }}

{{- range .Values.rbac.secretNamespaces }}
{{- include "canaryd.grant" (dict "root" $ "name" "secrets" "namespace" . "rules" (include "canaryd.rules.secrets" $)) }}
{{- end }}

{{- /* The kind is cluster-scoped, so no Role can grant it. */}}
{{- if and .Values.namespaces .Values.configTemplates.enabled }}
{{- include "canaryd.grant" (dict "root" . "name" "templates" "rules" (include "canaryd.rules.configTemplates" .)) }}
{{- /* The Events of a cluster-scoped object go in default. */}}
{{- include "canaryd.grant" (dict "root" . "name" "template-events" "namespace" "default" "rules" (include "canaryd.rules.events" .)) }}
{{- end }}
{{- end }}
