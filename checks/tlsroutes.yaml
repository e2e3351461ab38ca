# Every host of every Gateway API TLSRoute completes a handshake, with a certificate that has three
# days left.
#
#   canaryd run checks/tlsroutes.yaml
#
# Each object's owner can tune its check with annotations: see docs/app-teams.md.
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: tlsroutes
spec:
  schedule: "@every 1m"
  params:
    # The label, of a Namespace or else of the object, whose value becomes each target's `team`.
    - {name: teamLabel, value: team}
  steps:
    - name: found
      kubernetesResource:
        kind: tlsroutes.gateway.networking.k8s.io
        namespace: "*"
    - name: answers
      forEach: $(found.endpoints)
      ownerSettings: true
      labels:
        route: $(item.object.namespace)/$(item.object.name)
        team: $(item.object.namespaceLabels[params.teamLabel] | default(item.object.labels[params.teamLabel] | default("")))
      retries: 1
      tls:
        address: $(item.address)
        expect:
          validFor: 3d
    # What is broken is down. What only cannot be checked is degraded.
    - name: problems
      forEach: $(found.problems)
      ownerSettings: true
      labels:
        route: $([item.object.namespace, item.object.name] | select | join("/"))
        team: $(item.object.namespaceLabels[params.teamLabel] | default(item.object.labels[params.teamLabel] | default("")))
      assert:
        - {that: not item.broken, message: $(item.message)}
      warn:
        assert:
          - {that: false, message: $(item.message)}
