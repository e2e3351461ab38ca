# The cluster's name resolves as it does for any Pod, and at each ready Pod of the DNS Service: one
# bad replica shows elsewhere only as lookups that are sometimes slow. Run it inside the cluster.
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: cluster-dns
spec:
  schedule: "@every 30s"
  params:
    - {name: name, value: kubernetes.default.svc.cluster.local.}
  steps:
    - name: resolves
      timeout: 3s
      retries: 1
      dns:
        name: $(params.name)
        type: IP
    - name: replicas
      kubernetesResource:
        kind: EndpointSlice
        namespace: kube-system
        labelSelector: kubernetes.io/service-name=kube-dns
    - name: answers
      forEach: $(replicas.endpoints)
      when: item.ready and item.protocol == "UDP"
      target: $(item.pod or item.host)
      timeout: 3s
      retries: 1
      dns:
        name: $(params.name)
        type: IP
        server: $(item.address)
