{{/* Always holds "canaryd": the alert rules know their scrape jobs by that word. */}}
{{- define "canaryd.name" -}}
{{- $name := ternary .Release.Name (printf "%s-canaryd" .Release.Name) (contains "canaryd" .Release.Name) -}}
{{- if gt (len $name) 46 -}}
{{- fail (printf "the release's name is too long: %q must fit in 46 characters" $name) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{/* For objects of the whole cluster, or of another namespace, which two releases must not share. */}}
{{- define "canaryd.globalName" -}}
{{ include "canaryd.name" . }}.{{ .Release.Namespace }}
{{- end -}}

{{- define "canaryd.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "canaryd.name" .) }}
{{- end -}}

{{- define "canaryd.selectorLabels" -}}
app.kubernetes.io/name: canaryd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "canaryd.labels" -}}
{{ include "canaryd.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | quote }}
{{- end -}}

{{/*
Every shard as a JSON list, the main one first. Its selector is the complement of the others', so a
Canary runs exactly once whatever its label says.
*/}}
{{- define "canaryd.shards" -}}
{{- $release := include "canaryd.name" . -}}
{{- $names := list -}}
{{- $shards := list -}}
{{- range .Values.shards -}}
{{- if has .name $names -}}
{{- fail (printf "shards: two are named %q" .name) -}}
{{- end -}}
{{- $names = append $names .name -}}
{{- $derived := dict "object" (printf "%s-%s" $release .name) "selector" (printf "canaryd.dev/shard=%s" .name) -}}
{{- $shards = append $shards (merge $derived .) -}}
{{- end -}}
{{- $main := dict "name" "main" "object" $release -}}
{{- if $names -}}
{{- $_ := set $main "selector" (printf "canaryd.dev/shard notin (%s)" (join "," $names)) -}}
{{- end -}}
{{- prepend $shards $main | toJson -}}
{{- end -}}

{{/* The plurals of the kinds that the values turn on, as a JSON list. */}}
{{- define "canaryd.kinds" -}}
{{- $kinds := list "canaries" "notifiers" -}}
{{- if .Values.presets.enabled -}}
{{- $kinds = concat $kinds (list "pluginpresets" "plugins" "targetclusters") -}}
{{- end -}}
{{- if .Values.configTemplates.enabled -}}
{{- $kinds = append $kinds "clusterconfigtemplates" -}}
{{- end -}}
{{- if .Values.flags.webhook.enabled -}}
{{- $kinds = append $kinds "featureflaginprocessconfigurations" -}}
{{- end -}}
{{- if (.Values.publicPage).enabled -}}
{{- $kinds = append $kinds "statuspages" -}}
{{- end -}}
{{- toJson $kinds -}}
{{- end -}}

{{/* The Secret with the webhook's certificate. Each maker has its own, so that one can take over. */}}
{{- define "canaryd.webhookSecret" -}}
{{ include "canaryd.name" . }}-webhook{{ if .Values.flags.webhook.certManager.enabled }}-issued{{ end }}
{{- end -}}

{{/* Takes the root context and a path under files/, whose folders link to the repository's own. */}}
{{- define "canaryd.file" -}}
{{- $path := printf "files/%s" (last .) -}}
{{- (first .).Files.Get $path | required (printf "the chart lacks %s: its symbolic links were lost, so install what `helm package` makes" $path) -}}
{{- end -}}
