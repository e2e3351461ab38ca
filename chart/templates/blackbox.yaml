{{- with .Values.blackbox }}
{{- if and .modules .configMapName }}
{{- fail "give either blackbox.modules or blackbox.configMapName, not both" }}
{{- end }}
{{- if and (or .modules .configMapName) (not $.Values.auth.secretName) }}
{{- fail "blackbox needs auth.secretName: any Pod could have a module's credentials sent to itself" }}
{{- end }}
{{- if .modules }}
# A Secret, since a module may hold credentials.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "canaryd.name" $ }}-blackbox
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "canaryd.labels" $ | nindent 4 }}
stringData:
  {{ .key | default "config.yml" | quote }}: {{ dict "modules" .modules | toYaml | quote }}
{{- end }}
{{- end }}
