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
  params:
    # The label, of a Namespace or else of the object, whose value becomes each target's `team`.
    - {name: teamLabel, value: team}
  steps:
    - name: stored
      # The first list of many thousand Secrets takes a while.
      timeout: 2m
      secret:
        type: kubernetes.io/tls
        namespace: "*"
    - name: lasts
      forEach: $(stored.certificates)
      ownerSettings: true
      labels:
        # There is time. The alert rules raise a critical alert in the last three days.
        severity: warning
        team: $(item.object.namespaceLabels[params.teamLabel] | default(item.object.labels[params.teamLabel] | default("")))
      certificate:
        of: $(item)
        expect:
          # Renewal is usually due 30 days ahead, so this fails once it is over a week late.
          validFor: 21d
    # What is broken is down. What only cannot be checked is degraded.
    - name: problems
      forEach: $(stored.problems)
      ownerSettings: true
      labels:
        severity: warning
        team: $(item.object.namespaceLabels[params.teamLabel] | default(item.object.labels[params.teamLabel] | default("")))
      assert:
        - {that: not item.broken, message: $(item.message)}
      warn:
        assert:
          - {that: false, message: $(item.message)}
