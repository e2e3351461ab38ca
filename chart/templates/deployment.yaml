{{- $image := printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) }}
{{- with .Values.image.digest }}{{ $image = printf "%s@%s" $.Values.image.repository . }}{{ end }}

{{- /* Each Secret is mounted whole: a subPath would not follow a renewal. */}}
{{- $webhookSecret := ternary (include "canaryd.webhookSecret" .) "" .Values.flags.webhook.enabled }}
{{- $volumes := .Values.extraVolumes }}
{{- $mounts := .Values.extraVolumeMounts }}
{{- $modulesSecret := ternary "" (printf "%s-blackbox" (include "canaryd.name" .)) (empty (.Values.blackbox).modules) }}
{{- with (.Values.blackbox).configMapName }}
{{- $volumes = append $volumes (dict "name" "blackbox" "configMap" (dict "name" .)) }}
{{- $mounts = append $mounts (dict "name" "blackbox" "mountPath" "/etc/canaryd/blackbox" "readOnly" true) }}
{{- end }}
{{- range $name, $secret := dict "blackbox" $modulesSecret "auth" .Values.auth.secretName "tls" .Values.tls.secretName "webhook" $webhookSecret "postgres" ((.Values.store).postgres).secretName }}
{{- if $secret }}
{{- $volumes = append $volumes (dict "name" $name "secret" (dict "secretName" $secret)) }}
{{- $mounts = append $mounts (dict "name" $name "mountPath" (printf "/etc/canaryd/%s" $name) "readOnly" true) }}
{{- end }}
{{- end }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.tls.secretName) }}

{{- /* A new volume belongs to root. Where runAsGroup is null, as on OpenShift, the cluster picks the group. */}}
{{- $hasVolume := ((.Values.store).volume).enabled }}
{{- $podSecurity := .Values.podSecurityContext }}
{{- if $hasVolume }}
{{- $mounts = append $mounts (dict "name" "store" "mountPath" "/var/lib/canaryd") }}
{{- with ($podSecurity).runAsGroup }}
{{- $podSecurity = merge (dict) $podSecurity (dict "fsGroup" . "fsGroupChangePolicy" "OnRootMismatch") }}
{{- end }}
{{- end }}

{{- range $shard := include "canaryd.shards" . | fromJsonArray }}
{{- $context := dict "root" $ "shard" $shard }}
{{- $selector := include "canaryd.shardLabels" $context }}
{{- $own := pick $.Values "replicas" "resources" "nodeSelector" "tolerations" "affinity" }}
{{- range $key, $value := $shard }}{{ $_ := set $own $key $value }}{{ end }}
{{- $ownVolumes := $volumes }}
{{- if $hasVolume }}
{{- $ownVolumes = append $volumes (dict "name" "store" "persistentVolumeClaim" (dict "claimName" (include "canaryd.claim" $context))) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $shard.object }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "canaryd.labels" $ | nindent 4 }}
spec:
  replicas: {{ int $own.replicas }}
  strategy:
    {{- if $hasVolume }}
    # The new Pod could not open the file while the old one has it.
    type: Recreate
    {{- else }}
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (fromYaml $selector) $.Values.podLabels | toYaml | nindent 8 }}
      {{- with $.Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "canaryd.serviceAccount" $ | quote }}
      # A Service's variables would be named CANARYD_…, as the flags' are.
      enableServiceLinks: false
      securityContext: {{- toYaml $podSecurity | nindent 8 }}
      containers:
        - name: canaryd
          image: {{ quote $image }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: {{- include "canaryd.arguments" $context | nindent 12 }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            {{- with $.Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 9711}
            {{- if ($.Values.publicPage).enabled }}
            - {name: public, containerPort: 9712}
            {{- end }}
            {{- if $.Values.flags.enabled }}
            - {name: flags, containerPort: 8015}
            {{- end }}
            {{- if $.Values.flags.webhook.enabled }}
            - {name: webhook, containerPort: 9443}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext: {{- toYaml $.Values.securityContext | nindent 12 }}
          resources: {{- toYaml $own.resources | nindent 12 }}
          {{- with $mounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
      affinity:
        {{- with $own.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- $selector | nindent 20 }}
        {{- end }}
      {{- range $key, $value := dict "volumes" $ownVolumes "nodeSelector" $own.nodeSelector "tolerations" $own.tolerations "imagePullSecrets" $.Values.imagePullSecrets "priorityClassName" $.Values.priorityClassName }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- if $.Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $shard.object }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "canaryd.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $selector | nindent 6 }}
{{- end }}
{{- end }}
