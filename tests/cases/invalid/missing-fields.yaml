kind: Canary
---
kind: Canary
metadata: {namespace: shop}
spec:
  schedule: "@hourly"
---
kind: Canary
metadata: {name: web}
spec:
  - http: {url: "http://127.0.0.1:1"}
  - name: no-url
    http: {}
  - name: empty-url
    http:
      url:
