{{- /* Every replica of every shard serves the first three, so they select the whole release. */}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "canaryd.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "canaryd.labels" . | nindent 4 }}
    app.kubernetes.io/component: routes
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "canaryd.selectorLabels" . | nindent 4 }}
  ports:
    - name: http
      port: 9711
      targetPort: http
      appProtocol: {{ ternary "http" "https" (empty .Values.tls.secretName) }}
{{- if .Values.flags.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "canaryd.name" . }}-flags
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "canaryd.labels" . | nindent 4 }}
spec:
  selector: {{- include "canaryd.selectorLabels" . | nindent 4 }}
  ports:
    - name: flags
      port: 8015
      targetPort: flags
      appProtocol: {{ ternary "grpc" "tls" (empty .Values.tls.secretName) }}
{{- end }}
{{- if .Values.flags.webhook.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "canaryd.name" . }}-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "canaryd.labels" . | nindent 4 }}
spec:
  selector: {{- include "canaryd.selectorLabels" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook, appProtocol: tls}
{{- end }}
{{- if (.Values.publicPage).enabled }}
---
# Only the main shard: without PostgreSQL each shard knows other things, and the page would flicker.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "canaryd.name" . }}-public
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "canaryd.labels" . | nindent 4 }}
  {{- with (.Values.publicPage.service).annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ (.Values.publicPage.service).type | default "ClusterIP" }}
  selector: {{- include "canaryd.shardLabels" (dict "root" . "shard" (dict "name" "main")) | nindent 4 }}
  ports:
    - {name: public, port: 80, targetPort: public, appProtocol: http}
{{- end }}
