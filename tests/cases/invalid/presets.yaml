kind: TargetCluster
metadata: {name: eu}
---
kind: PluginPreset
metadata: {name: slips}
spec:
  clusterSelector: {matchLabel: {tier: prod}}
  plugin:
    optionValue: []
    optionValues:
      - {name: a..b, value: 1}
      - {name: typo, expression: "${global.greenhouse.clustername} $(params.x)"}
      - {name: home, valueFrom: {env: HOME}}
      - {name: both, valueFrom: {ref: {name: a, selector: {}, expression: status.ready}}}
      - {name: step, valueFrom: {ref: {kind: Canary, name: web, expression: $(liv.value)}}}
---
kind: PluginPreset
metadata: {name: warned}
spec:
  plugin:
    optionValues:
      - {name: a, valueFrom: {ref: {name: warnd, expression: metadata.name}}}
  clusterOptionOverrides:
    - {clusterName: ev, overrides: []}
---
kind: Canary
metadata: {name: web}
spec:
  params:
    - {name: a, valueFrom: {secret: {name: db, key: password}}}
    - {name: b, valueFrom: {ref: {kind: Plugin, name: $(params.a), sameCluster: true, expression: spec}}}
  steps:
    - {name: live, config: {value: 1}}
