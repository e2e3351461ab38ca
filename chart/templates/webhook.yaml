{{- if .Values.flags.webhook.enabled }}
{{- if not .Values.flags.enabled }}
{{- fail "flags.webhook.enabled needs flags.enabled: the webhook points Pods at the flags" }}
{{- end }}
{{- $name := printf "%s-webhook" (include "canaryd.name" .) }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $issued := .Values.flags.webhook.certManager.enabled }}
{{- $data := dict }}
{{- if not $issued }}
{{- $data = (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
{{- if not (and (get $data "ca.crt") (get $data "tls.crt") (get $data "tls.key")) }}
{{- $authority := genCA "canaryd webhook authority" 3650 }}
{{- $leaf := genSignedCert "canaryd webhook" nil (list $host) 3650 $authority }}
{{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "canaryd.labels" . | nindent 4 }}
type: kubernetes.io/tls
data: {{- toYaml $data | nindent 2 }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "canaryd.globalName" . }}
  labels: {{- include "canaryd.labels" . | nindent 4 }}
  {{- if $issued }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
  - name: pods.canaryd.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    # Containers that another webhook adds get the variables too.
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: {{ $name }}
        namespace: {{ .Release.Namespace | quote }}
        path: /mutate-pods
      {{- with get $data "ca.crt" }}
      caBundle: {{ . }}
      {{- end }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
    # No other Pod waits for canaryd, or is shown to it.
    matchConditions:
      - name: annotated
        expression: >-
          has(object.metadata.annotations) &&
          'canaryd.dev/inprocessconfiguration' in object.metadata.annotations
    {{- with .Values.namespaces }}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
    {{- end }}
{{- end }}
