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
      timeout: 3s
      retries: 1
      tcp:
        address: $(item.address)
