{{/* The groups of the chosen rule files, with the options put in and disabled alerts left out. */}}
{{- define "canaryd.ruleGroups" -}}
{{- $options := .Values.prometheusRule -}}
{{- $objective := float64 $options.objective -}}
{{- if not (and (gt $objective 0.0) (lt $objective 1.0)) -}}
{{- fail "prometheusRule.objective must lie between 0 and 1, as 0.995 does" -}}
{{- end -}}
{{- $vote := include "canaryd.vote" . | fromJson -}}
{{- $unknown := $options.disabled -}}
{{- $groups := list -}}
{{- range $file, $isChosen := dict "alerts" true "availability" $options.availability "canary-checker" $options.canaryChecker "blackbox" $options.blackbox "gatus" $options.gatus "locations" $vote.enabled -}}
  {{- $text := include "canaryd.file" (list $ (printf "dashboards/%s.yaml" $file)) -}}
  {{- if eq $file "locations" -}}
    {{- $text = include "canaryd.voteRules" (list $vote $text) -}}
  {{- end -}}
  {{- range $group := (fromYaml $text).groups -}}
    {{- $rules := list -}}
    {{- range $rule := $group.rules -}}
      {{- if eq (get $rule "record") "canaryd:availability_objective:ratio" -}}
        {{- $_ := set $rule "expr" (printf "vector(%v)" $objective) -}}
      {{- end -}}
      {{- if and $rule.alert $options.runbookUrl -}}
        {{- $_ := set $rule.annotations "runbook_url" (printf "%s#%s" $options.runbookUrl (lower $rule.alert)) -}}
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

{{/* The vote's options as JSON. An upgrade with --reuse-values may bring none. */}}
{{- define "canaryd.vote" -}}
{{- merge (dict) (.Values.prometheusRule.locations | default dict) (dict "label" "location" "needed" 2) | toJson -}}
{{- end -}}

{{/* Takes the vote's options and the text of locations.yaml. An ignored label is dropped wherever `job` is. */}}
{{- define "canaryd.voteRules" -}}
{{- $vote := first . -}}
{{- $text := last . | replace "vector(2)" (printf "vector(%d)" (int $vote.needed)) -}}
{{- $text = regexReplaceAll `([({.]|, |\n +)location\b` $text (printf "${1}%s" $vote.label) -}}
{{- range without ($vote.ignore | default list | uniq) $vote.label -}}
  {{- $text = replace "(job" (printf "(job, %s" .) $text -}}
  {{- $text = regexReplaceAll `(\n +)job: ""` $text (printf `${0}${1}%s: ""` .) -}}
{{- end -}}
{{- $text -}}
{{- end -}}
