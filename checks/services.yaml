# Every Service labelled canaryd.dev/check=true accepts connections on each of its TCP ports, by its
# name. Run it inside the cluster.
#
#   kubectl label service/cart canaryd.dev/check=true
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: services
spec:
  schedule: "@every 1m"
  params:
    # The label, of a Namespace or else of the object, whose value becomes each target's `team`.
    - {name: teamLabel, value: team}
    - {name: selector, value: canaryd.dev/check=true}
  steps:
    - name: found
      kubernetesResource:
        kind: Service
        namespace: "*"
        labelSelector: $(params.selector)
    - name: accepts
      forEach: $(found.endpoints)
      when: item.protocol == "TCP"
      ownerSettings: true
      labels:
        team: $(item.object.namespaceLabels[params.teamLabel] | default(item.object.labels[params.teamLabel] | default("")))
      timeout: 3s
      retries: 1
      tcp:
        address: $(item.address)
    # What is broken is down. What only cannot be checked is degraded.
    - name: problems
      forEach: $(found.problems)
      ownerSettings: true
      labels:
        team: $(item.object.namespaceLabels[params.teamLabel] | default(item.object.labels[params.teamLabel] | default("")))
      assert:
        - {that: not item.broken, message: $(item.message)}
      warn:
        assert:
          - {that: false, message: $(item.message)}
