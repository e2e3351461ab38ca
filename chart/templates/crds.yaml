{{- /*
Helm never upgrades what is in a chart's crds/ folder, so these are templates. They are kept at an
uninstall: deleting a CRD deletes every object of its kind.
*/}}
{{- if .Values.crds.install }}
{{- range include "canaryd.kinds" . | fromJsonArray }}
{{- $definition := include "canaryd.file" (list $ (printf "crds/%s.canaryd.dev.yaml" .)) | fromYaml }}
{{- $kept := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" }}
{{- $_ := merge $definition.metadata (dict "annotations" $kept "labels" (include "canaryd.labels" $ | fromYaml)) }}
---
{{ toYaml $definition }}
{{- end }}
{{- end }}
