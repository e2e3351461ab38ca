kind: Canary
metadata: {name: web}
spec:
  - &first
    name: one
    retrys: 2
    tcp: &port {address: "127.0.0.1:1", sned: x}
  - <<: *first
    name: two
  - name: three
    tcp: *port
