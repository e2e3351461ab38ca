---
# Config, to check, to config: the preset `store` names a host in each region, the Canary `stores`
# asks each for its health, and the preset `query` lists those that are up.
kind: PluginPreset
metadata: {name: store}
spec:
  clusterSelector: {matchLabels: {runs: store}}
  plugin:
    optionValues:
      - name: grpc.address
        expression: store.${cluster.name}.demo.test:${cluster.labels.port}
---
kind: Canary
metadata: {name: stores}
spec:
  schedule: "@every 5s"
  runOnChange: true
  params:
    - name: addresses
      valueFrom:
        ref:
          kind: PluginPreset
          name: store
          expression: spec.optionValues.filter(o, o.name == "grpc.address")[0].value
  steps:
    - name: health
      forEach: $(params.addresses)
      failureThreshold: 3 # one lost probe does not change the hub's values
      successThreshold: 2
      grpc: {address: $(item)}
    - name: answering
      config: {value: $(health.up)}
---
kind: PluginPreset
metadata: {name: query}
spec:
  clusterSelector: {matchLabels: {runs: query}}
  plugin:
    optionValues:
      - name: query.stores
        valueFrom:
          ref: {kind: Canary, name: stores, expression: answering.value}
---
kind: TargetCluster
metadata: {name: hub, labels: {runs: query}}
