# Every instance behind an SRV name answers on its health path.
#
#   canaryd run checks/srv.yaml --param name=_https._tcp.api.example.com --param scheme=https
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: srv
spec:
  schedule: "@every 30s"
  params:
    - {name: name, value: _http._tcp.api.example.com}
    - {name: scheme, value: http}
    - {name: path, value: /healthz}
  steps:
    - name: instances
      dns:
        name: $(params.name)
        type: SRV
    - name: answers
      forEach: $(instances.records)
      timeout: 5s
      http:
        url: $(params.scheme)://$(item.address)$(params.path)
