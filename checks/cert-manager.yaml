# cert-manager has issued every Certificate. This reads no Secret.
#
#   canaryd run checks/cert-manager.yaml
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: cert-manager
spec:
  schedule: "@every 1m"
  # An ordinary renewal is over before the verdict turns.
  failureThreshold: 10
  steps:
    - name: certificates
      kubernetesResource:
        kind: certificates.cert-manager.io
        namespace: "*"
    - name: issued
      forEach: $(certificates.resources)
      health:
        of: $(item)
