kind: Canary
metadata: {name: web}
spec:
  params:
    - {name: both, value: 1, valueFrom: {env: A}}
    - {name: two-sources, valueFrom: {env: A, file: b}}
    - {name: no-key, valueFrom: {secretKeyRef: {name: login}}}
    - {name: both, value: 2}
  steps:
    - name: port
      tcp: {address: "127.0.0.1:1"}
