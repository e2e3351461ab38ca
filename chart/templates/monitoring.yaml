{{- $name := include "canaryd.name" . }}
{{- $jobPrefix := printf "%s/%s/" .Release.Namespace $name }}
{{- $labels := include "canaryd.labels" . | fromYaml }}

{{- with .Values.serviceMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (dict) .labels $labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "canaryd.selectorLabels" $ | nindent 6 }}
      app.kubernetes.io/component: routes
  endpoints:
    - port: http
      interval: {{ .interval }}
      scrapeTimeout: {{ .scrapeTimeout }}
      {{- if $.Values.tls.secretName }}
      scheme: https
      tlsConfig: {{- merge (dict) .tlsConfig (dict "serverName" (printf "%s.%s.svc" $name $.Release.Namespace)) | toYaml | nindent 8 }}
      {{- end }}
      {{- with $.Values.auth.secretName }}
      authorization:
        credentials: {name: {{ quote . }}, key: token}
      {{- end }}
      # The alert rules take one job for each shard.
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_canaryd_dev_shard]
          targetLabel: job
          replacement: {{ $jobPrefix }}$1
        {{- with $.Values.location }}
        - action: replace
          targetLabel: {{ (include "canaryd.vote" $ | fromJson).label | quote }}
          replacement: {{ quote . }}
        {{- end }}
      {{- with .metricRelabelings }}
      metricRelabelings: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
{{- end }}

{{- with .Values.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (dict) .labels $labels | toYaml | nindent 4 }}
spec:
  groups:
    {{- include "canaryd.ruleGroups" $ | nindent 4 }}
    {{- if $.Values.serviceMonitor.enabled }}
    # A shard whose Pods never start has no `up` series to be missed by.
    - name: canaryd-shards
      interval: 1m
      rules:
        {{- range include "canaryd.shards" $ | fromJsonArray }}
        - record: canaryd:job:expected
          expr: vector(1)
          labels: {job: {{ print $jobPrefix .name | quote }}}
        {{- end }}
    {{- end }}
{{- end }}
{{- end }}

{{- with .Values.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (dict) .labels $labels | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  canaryd.json: |
    {{- include "canaryd.file" (list $ "dashboards/grafana.json") | trim | nindent 4 }}
{{- end }}
{{- end }}
