# The demo reloads this file when you save it. Try:
#   - `status: [2xx, 503]` under `expect`, and the pay site passes
#   - `minPassing: 2` on the step `probe`, and the API passes with one instance down
#   - `queue < 5000` under `warn`, and api-2 is no longer degraded
#   - a misspelt field: the error names its line, and the last good Canaries go on running
kind: Canary
metadata: {name: ingresses}
spec:
  schedule: "@every 5s"
  params:
    - name: gateway
      valueFrom:
        configMapKeyRef: {name: gateway, key: address}
  steps:
    - name: found
      kubernetesResource: {kind: Ingress, namespace: "*"}
    - name: answers
      forEach: $(found.endpoints)
      labels: {site: $(item.object.name | capitalize)} # names the public page's components
      http:
        url: $(item.url)
        address: $(params.gateway) # the demo's gateway is not on port 443
        expect:
          validFor: 14d
---
kind: Canary
metadata: {name: certificates}
spec:
  schedule: "@every 30s"
  steps:
    - name: stored
      secret: {namespace: "*", type: kubernetes.io/tls}
    - name: lasts
      forEach: $(stored.certificates)
      certificate:
        of: $(item)
        expect: {validFor: 14d}
---
kind: Canary
metadata: {name: api}
spec:
  schedule: "@every 5s"
  steps:
    - name: instances
      dns: {name: _http._tcp.api.demo.test, type: SRV}
    - name: probe
      forEach: $(instances.records)
      http:
        url: http://$(item.address)/healthz
      assert:
        - result.json.status == "ok"
      warn: # degrades an instance, and fails nothing
        assert:
          - result.json.queue < 1000
---
kind: Canary
metadata: {name: checkout}
spec:
  schedule: "@every 10s"
  params:
    - name: gateway
      valueFrom:
        configMapKeyRef: {name: gateway, key: address}
    - name: password
      valueFrom:
        secretKeyRef: {name: shop-login, key: password}
  steps:
    - name: login
      http:
        method: POST
        url: https://shop.demo.test/session
        address: $(params.gateway)
        json:
          user: canary
          password: $(params.password)
    - name: orders
      http:
        url: https://shop.demo.test/orders
        address: $(params.gateway)
        headers:
          Authorization: Bearer $(login.json.token)
      assert:
        - result.json.orders | length > 0
