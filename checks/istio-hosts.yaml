# Every HTTP host of every Istio VirtualService answers. Those of the mesh alone can be reached only
# from inside the cluster and, where mutual TLS is strict, only from a Pod of the mesh.
#
#   canaryd run checks/istio-hosts.yaml
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: istio-hosts
spec:
  schedule: "@every 1m"
  steps:
    - name: found
      kubernetesResource:
        kind: virtualservices.networking.istio.io
        namespace: "*"
      assert:
        # With only wildcard hosts there would be nothing to check, and that is no pass.
        - result.endpoints | selectattr("url") | list | length > 0
        # Nor is a route that no Gateway serves.
        - result.unserved == []
    - name: answers
      forEach: $(found.endpoints)
      when: item.url
      labels:
        virtual_service: $(item.object.namespace)/$(item.object.name)
      retries: 1
      http:
        url: $(item.url)
        expect:
          # A site that asks for credentials is up.
          status: [2xx, 401, 403]
          # A failure wakes somebody. The alert rules give a warning long before.
          validFor: 3d
