# The CA with which the API server verifies each admission webhook and each aggregated API has three
# weeks left. When one expires, every request that goes through that webhook fails.
#
#   canaryd run checks/ca-bundles.yaml
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: ca-bundles
spec:
  schedule: "@every 1h"
  runOnChange: true
  steps:
    - name: validating
      kubernetesResource:
        kind: ValidatingWebhookConfiguration
        allowEmpty: true
    - name: validating-last
      forEach: >-
        ${validating.resources.map(all, all.?webhooks.orValue([]).map(one, {
          "name": all.metadata.name + "/" + one.name,
          "caBundle": one.clientConfig.?caBundle.orValue(""),
          "isService": has(one.clientConfig.service)
        })).flatten()}
      # Without a bundle, the API server trusts the public roots, and none of those signs for a Service.
      when: item.caBundle != "" or item.isService
      target: $(item.name)
      labels:
        severity: warning
      certificate:
        of: $(item.caBundle | b64decode)
        expect:
          validFor: 21d
    - name: mutating
      kubernetesResource:
        kind: MutatingWebhookConfiguration
        allowEmpty: true
    - name: mutating-last
      forEach: >-
        ${mutating.resources.map(all, all.?webhooks.orValue([]).map(one, {
          "name": all.metadata.name + "/" + one.name,
          "caBundle": one.clientConfig.?caBundle.orValue(""),
          "isService": has(one.clientConfig.service)
        })).flatten()}
      # Without a bundle, the API server trusts the public roots, and none of those signs for a Service.
      when: item.caBundle != "" or item.isService
      target: $(item.name)
      labels:
        severity: warning
      certificate:
        of: $(item.caBundle | b64decode)
        expect:
          validFor: 21d
    - name: apis
      kubernetesResource:
        kind: APIService
        allowEmpty: true
    - name: apis-last
      forEach: $(apis.resources)
      when: item.spec.caBundle | default("") != ""
      target: $(item.metadata.name)
      labels:
        severity: warning
      certificate:
        of: $(item.spec.caBundle | b64decode)
        expect:
          validFor: 21d
