kind : Canary
---
kind: Canary
metadata: {name: web}
spec:
  - name: port
---
kind: Canary
metadata:
  name: indented
spec: [{name: port, tcp: {address: "127.0.0.1:1"}}]
---
```yaml
kind: Canary
```
