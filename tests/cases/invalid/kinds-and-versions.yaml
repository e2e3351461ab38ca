apiVersion: canary.dev/v1
kind: Canary
---
apiVersion: canaryd.dev/v2
kind: Canary
---
apiVersion: v1
kind: Canary
---
apiVersion: canaryd.dev/v1
kind: Canery
---
kind: Deployment
---
Kind: Canary
---
metadata: {name: web}
spec: []
---
replicas: 3
