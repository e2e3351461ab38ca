{{- if and .Values.flags.webhook.enabled .Values.flags.webhook.certManager.enabled }}
{{- $name := printf "%s-webhook" (include "canaryd.name" .) }}
{{- $issuer := .Values.flags.webhook.certManager.issuerRef }}
{{- if not $issuer }}
{{- $issuer = dict "name" $name }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-self-signed
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "canaryd.labels" . | nindent 4 }}
spec:
  selfSigned: {}
---
# The API server trusts this and not the leaf, so no Pod is missed while a new leaf is being mounted.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-authority
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "canaryd.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: canaryd webhook authority
  duration: 87600h
  privateKey: {rotationPolicy: Never}
  secretName: {{ $name }}-authority
  issuerRef: {name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "canaryd.labels" . | nindent 4 }}
spec:
  ca: {secretName: {{ $name }}-authority}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "canaryd.labels" . | nindent 4 }}
spec:
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  secretName: {{ include "canaryd.webhookSecret" . }}
  issuerRef: {{ toJson $issuer }}
{{- end }}
