# Every Pod behind a Service, headless or not, accepts connections on each of its TCP ports. A check
# of the Service's own name would pass with one Pod left. Run it where Pods can be reached.
#
#   canaryd run checks/headless-service.yaml --param service=postgres --param namespace=shop
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: headless-service
spec:
  schedule: "@every 30s"
  params:
    - {name: service, value: postgres}
    - name: namespace
      expression: $(canary.metadata.namespace)
  steps:
    - name: pods
      kubernetesResource:
        kind: EndpointSlice
        namespace: $(params.namespace)
        labelSelector: kubernetes.io/service-name=$(params.service)
      assert:
        # With only UDP ports there would be nothing to check, and that is no pass.
        - result.endpoints | selectattr("protocol", "eq", "TCP") | list | length > 0
    - name: accepts
      forEach: $(pods.endpoints)
      when: item.protocol == "TCP"
      target: $(item.pod or item.host):$(item.port)
      timeout: 3s
      retries: 1
      tcp:
        address: $(item.address)
