{{/* The groups of the chosen rule files, with the objective put in and disabled alerts left out. */}}
{{- define "canaryd.ruleGroups" -}}
{{- $options := .Values.prometheusRule -}}
{{- $objective := float64 $options.objective -}}
{{- if not (and (gt $objective 0.0) (lt $objective 1.0)) -}}
{{- fail "prometheusRule.objective must lie between 0 and 1, as 0.995 does" -}}
{{- end -}}
{{- $unknown := $options.disabled -}}
{{- $groups := list -}}
{{- range $file, $isChosen := dict "alerts" true "availability" $options.availability "canary-checker" $options.canaryChecker -}}
  {{- range $group := (include "canaryd.file" (list $ (printf "dashboards/%s.yaml" $file)) | fromYaml).groups -}}
    {{- $rules := list -}}
    {{- range $rule := $group.rules -}}
      {{- if eq (get $rule "record") "canaryd:availability_objective:ratio" -}}
        {{- $_ := set $rule "expr" (printf "vector(%v)" $objective) -}}
      {{- end -}}
      {{- if has $rule.alert $options.disabled -}}
        {{- $unknown = without $unknown $rule.alert -}}
      {{- else -}}
        {{- $rules = append $rules $rule -}}
      {{- end -}}
    {{- end -}}
    {{- if and $isChosen $rules -}}
      {{- $groups = append $groups (set $group "rules" $rules) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- with $unknown -}}
{{- fail (printf "prometheusRule.disabled: no alert is named %s" (join ", " .)) -}}
{{- end -}}
{{- toYaml $groups -}}
{{- end -}}
