# Each domain stays registered for another week. With under 30 days left it is degraded. A host's name
# will do: its registered domain is what is checked.
#
#   canaryd run checks/domains.yaml --param domains='[example.com, www.example.org]'
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: domains
spec:
  # A registry is asked only once a day, however often this runs.
  schedule: "@hourly"
  params:
    - {name: domains, value: [example.com]}
  steps:
    - name: registered
      forEach: $(params.domains)
      # A registry that is down says nothing of the domain, and need not wake anybody.
      failureThreshold: 6
      timeout: 30s
      domain:
        name: $(item)
        proxy: env
        expect: {validFor: 7d}
      warn: {validFor: 30d}
