kind: Canary
metadata: {name: My_Shop, namespace: a.b}
spec: &steps [{name: port, tcp: {address: "127.0.0.1:1"}}]
---
apiVersion: v1
kind: List
items:
  - kind: Canary
    metadata: {name: twin}
    spec: &steps [{name: port, tcp: {address: "127.0.0.1:1"}}]
  - kind: Canary
    metadata: {name: twin, namespace: other}
    spec: *steps
  - kind: Canary
    metadata: {name: twin, namespace: default}
    spec: *steps
