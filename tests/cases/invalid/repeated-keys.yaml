kind: Canary
metadata: {name: one}
spec:
  - name: port
    timeout: 1s
    timeout: 2s
    retrys: 1
    tcp: {address: "127.0.0.1:1"}
kind: Canary
