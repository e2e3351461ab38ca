# Every host and path of every Ingress answers, with a certificate that has two weeks left.
#
#   canaryd run checks/ingresses.yaml
#
# On an Ingress, the annotation canaryd.dev/path names the path to ask for, and
# canaryd.dev/skip: "true" leaves it out.
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: ingresses
spec:
  schedule: "@every 1m"
  steps:
    - name: found
      kubernetesResource:
        kind: Ingress
        namespace: "*"
      assert:
        # With only wildcard hosts there would be nothing to check, and that is no pass.
        - result.endpoints | length > 0
    - name: answers
      forEach: $(found.endpoints)
      labels:
        ingress: $(item.object.namespace)/$(item.object.name)
      retries: 1
      http:
        url: $(item.url)
        expect:
          # A site that asks for credentials is up.
          status: [2xx, 401, 403]
          validFor: 14d
