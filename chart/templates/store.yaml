{{- /* After `helm upgrade --reuse-values` from 0.1, `store` and `publicPage` are absent. */}}
{{- $volume := (.Values.store).volume | default dict }}
{{- if and $volume.enabled ((.Values.store).postgres).secretName }}
{{- fail "store.volume.enabled and store.postgres.secretName are two stores: set only one" }}
{{- end }}
{{- if and $volume.existingClaim (not $volume.enabled) }}
{{- fail "store.volume.existingClaim needs store.volume.enabled" }}
{{- end }}

{{- /* A file takes one daemon, so each shard has a claim of its own. */}}
{{- if $volume.enabled }}
{{- range $shard := include "canaryd.shards" . | fromJsonArray }}
{{- $replicas := int (ternary $shard.replicas $.Values.replicas (hasKey $shard "replicas")) }}
{{- if gt $replicas 1 }}
{{- fail (printf "store.volume is for one replica, and the shard %q has %d: set replicas to 1, or use store.postgres" $shard.name $replicas) }}
{{- end }}
{{- if not (and $volume.existingClaim (eq $shard.name "main")) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "canaryd.claim" (dict "root" $ "shard" $shard) }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "canaryd.labels" $ | nindent 4 }}
  # History cannot be made again, so an uninstall keeps it.
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  accessModes: [ReadWriteOnce]
  {{- with $volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ $volume.size | default "2Gi" | quote }}
{{- end }}
{{- end }}
{{- end }}
