# Every certificate in a TLS Secret can be read, matches its key and has three weeks left.
#
#   canaryd run checks/certificates.yaml
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: certificates
spec:
  schedule: "@every 1h"
  runOnChange: true
  steps:
    - name: stored
      secret:
        type: kubernetes.io/tls
        namespace: "*"
    - name: lasts
      forEach: $(stored.certificates)
      labels:
        # There is time. The alert rules raise a critical alert in the last three days.
        severity: warning
      certificate:
        of: $(item)
        expect:
          # Renewal is usually due 30 days ahead, so this fails once it is over a week late.
          validFor: 21d
