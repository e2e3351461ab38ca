# Every HTTP host of every Istio VirtualService answers. Those of the mesh alone can be reached only
# from inside the cluster and, where mutual TLS is strict, only from a Pod of the mesh.
#
#   canaryd run checks/istio-hosts.yaml
#
# Each object's owner can tune its check with annotations: see docs/app-teams.md.
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: istio-hosts
spec:
  schedule: "@every 1m"
  params:
    # The label, of a Namespace or else of the object, whose value becomes each target's `team`.
    - {name: teamLabel, value: team}
  steps:
    - name: found
      kubernetesResource:
        kind: virtualservices.networking.istio.io
        namespace: "*"
      assert:
        - that: result.endpoints | length == 0 or result.endpoints | selectattr("url") | list | length > 0
          message: no VirtualService has an HTTP host, so there is nothing to check
    - name: answers
      forEach: $(found.endpoints)
      when: item.url
      ownerSettings: true
      labels:
        virtual_service: $(item.object.namespace)/$(item.object.name)
        team: $(item.object.namespaceLabels[params.teamLabel] | default(item.object.labels[params.teamLabel] | default("")))
      retries: 1
      http:
        url: $(item.url)
        expect:
          # A site that asks for credentials is up.
          status: [2xx, 401, 403]
          # A failure wakes somebody. The alert rules give a warning long before.
          validFor: 3d
    # What is broken is down. What only cannot be checked is degraded.
    - name: problems
      forEach: $(found.problems)
      ownerSettings: true
      labels:
        virtual_service: $([item.object.namespace, item.object.name] | select | join("/"))
        team: $(item.object.namespaceLabels[params.teamLabel] | default(item.object.labels[params.teamLabel] | default("")))
      assert:
        - {that: not item.broken, message: $(item.message)}
      warn:
        assert:
          - {that: false, message: $(item.message)}
