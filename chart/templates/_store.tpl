{{/* The claim that holds a shard's SQLite file. Takes root and shard. */}}
{{- define "canaryd.claim" -}}
{{- $existing := .root.Values.store.volume.existingClaim -}}
{{- if and $existing (eq .shard.name "main") -}}
{{ $existing }}
{{- else -}}
{{ .shard.object }}-store
{{- end -}}
{{- end -}}
