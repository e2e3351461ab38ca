{{/* Both take root and shard. */}}

{{- define "canaryd.shardLabels" -}}
{{ include "canaryd.selectorLabels" .root }}
canaryd.dev/shard: {{ .shard.name | quote }}
{{- end -}}

{{- define "canaryd.arguments" -}}
{{- $values := .root.Values -}}
{{- $home := .root.Release.Namespace -}}
- operator
- --listen={{ $values.listenAddress }}:9711
- --log-level={{ $values.logLevel }}
- --log-format={{ $values.logFormat }}
- --identity=$(POD_NAME)
- --lease-name={{ .shard.object }}
- --lease-namespace={{ $home }}
{{- with $values.externalUrl }}
- {{ printf "--external-url=%s" . | quote }}
{{- end }}
{{- with $values.location }}
- {{ printf "--location=%s" . | quote }}
{{- end }}
{{- if $values.objectEvents }}
- --object-events
{{- end }}
{{- with .shard.selector }}
- {{ printf "--selector=%s" . | quote }}
{{- end }}
{{- range $values.namespaces }}
- --namespace={{ . }}
{{- end }}
{{- range $values.trustedNamespaces | default (list $home) }}
- --trusted-namespace={{ . }}
{{- end }}
{{- range $values.denyNetworks }}
- {{ printf "--deny-network=%s" . | quote }}
{{- end }}
{{- if $values.auth.secretName }}
- --auth-token-file=/etc/canaryd/auth/token
{{- end }}
{{- if or ($values.blackbox).modules ($values.blackbox).configMapName }}
- --blackbox-config=/etc/canaryd/blackbox/{{ $values.blackbox.key | default "config.yml" }}
{{- end }}
{{- if $values.tls.secretName }}
- --tls-cert=/etc/canaryd/tls/tls.crt
- --tls-key=/etc/canaryd/tls/tls.key
{{- end }}
{{- if (($values.store).volume).enabled }}
- --store=/var/lib/canaryd/history.db
{{- end }}
{{- if (($values.store).postgres).secretName }}
- --store-url-file=/etc/canaryd/postgres/{{ $values.store.postgres.key | default "url" }}
{{- end }}
{{- with ($values.store).retain }}
- --retain={{ . }}
{{- end }}
{{- with ($values.store).maxSize }}
- --store-max-size={{ . }}
{{- end }}
{{- if ($values.publicPage).enabled }}
- --public-listen={{ $values.listenAddress }}:9712
{{- with $values.publicPage.home }}
- --public-page={{ . }}
{{- end }}
{{- end }}
{{- if $values.flags.enabled }}
- --flags-listen={{ $values.listenAddress }}:8015
- --flags-host={{ include "canaryd.name" .root }}-flags.{{ $home }}.svc
{{- end }}
{{- if $values.flags.webhook.enabled }}
- --webhook-listen={{ $values.listenAddress }}:9443
- --webhook-cert=/etc/canaryd/webhook/tls.crt
- --webhook-key=/etc/canaryd/webhook/tls.key
{{- end }}
{{- range $values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end -}}
