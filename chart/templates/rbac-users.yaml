{{- if and .Values.rbac.create .Values.rbac.aggregate (not .Values.namespaces) }}
{{- $kinds := include "canaryd.kinds" . | fromJsonArray }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "canaryd.globalName" . }}:view
  labels:
    {{- include "canaryd.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [canaryd.dev]
    resources: {{ toJson $kinds }}
    verbs: [get, list, watch]
---
# Kubernetes folds view into edit, and edit into admin. No user writes a status, or a template that
# every namespace shares.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "canaryd.globalName" . }}:edit
  labels:
    {{- include "canaryd.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [canaryd.dev]
    resources: {{ without $kinds "clusterconfigtemplates" | toJson }}
    verbs: [create, patch, update, delete, deletecollection]
{{- end }}
