# Every host and path of every Gateway API HTTPRoute answers, on the scheme and port of its Gateway.
#
#   canaryd run checks/httproutes.yaml
#
# The annotations canaryd.dev/path and canaryd.dev/skip work as they do on an Ingress.
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: httproutes
spec:
  schedule: "@every 1m"
  steps:
    - name: found
      kubernetesResource:
        kind: httproutes.gateway.networking.k8s.io
        namespace: "*"
      assert:
        # A route that no Gateway serves has nothing to check, and that is no pass.
        - result.unserved == []
    - name: answers
      forEach: $(found.endpoints)
      labels:
        route: $(item.object.namespace)/$(item.object.name)
      retries: 1
      http:
        url: $(item.url)
        expect:
          # A site that asks for credentials is up.
          status: [2xx, 401, 403]
          # A failure wakes somebody. The alert rules give a warning long before.
          validFor: 3d
