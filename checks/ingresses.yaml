# Every host and path of every Ingress answers, with a certificate that has three days left.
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
          # A failure wakes somebody. The alert rules give a warning long before.
          validFor: 3d
