apiVersion: flagger.app/v1beta1
kind: Canary
metadata: {name: rollout}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
