# Every Gateway API GRPCRoute leads to a server whose health service says SERVING.
#
#   canaryd run checks/grpcroutes.yaml
#
# Each object's owner can tune its check with annotations: see docs/app-teams.md.
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: grpcroutes
spec:
  schedule: "@every 1m"
  params:
    # The label, of a Namespace or else of the object, whose value becomes each target's `team`.
    - {name: teamLabel, value: team}
  steps:
    - name: found
      kubernetesResource:
        kind: grpcroutes.gateway.networking.k8s.io
        namespace: "*"
    - name: answers
      forEach: $(found.endpoints)
      when: item.appProtocol == "grpc"
      ownerSettings: true
      labels:
        route: $(item.object.namespace)/$(item.object.name)
        team: $(item.object.namespaceLabels[params.teamLabel] | default(item.object.labels[params.teamLabel] | default("")))
      retries: 1
      grpc:
        address: $(item.address)
    - name: answers-over-tls
      forEach: $(found.endpoints)
      when: item.appProtocol == "grpcs"
      ownerSettings: true
      labels:
        route: $(item.object.namespace)/$(item.object.name)
        team: $(item.object.namespaceLabels[params.teamLabel] | default(item.object.labels[params.teamLabel] | default("")))
      retries: 1
      grpc:
        address: $(item.address)
        tls: {}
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
