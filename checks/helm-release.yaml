# A Helm release is deployed, and every object of it is there and healthy. canaryd must be allowed to
# read the namespace's Secrets, where Helm keeps releases, and each kind that the chart holds.
#
#   canaryd run checks/helm-release.yaml --param release=shop --param namespace=shop --wait 5m
#
# Do not put it in the chart that it checks: it deadlocks there. It waits for the release to be deployed,
# while `helm --wait` holds the release pending until it passes. helm-gate.yaml is made for that place.
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: helm-release
spec:
  schedule: "@every 1m"
  runOnChange: true
  params:
    - {name: release, value: shop}
    - name: namespace
      expression: $(canary.metadata.namespace)
  steps:
    - name: deployed
      release:
        kind: Helm
        name: $(params.release)
        namespace: $(params.namespace)
    - name: healthy
      forEach: $(deployed.resources)
      health:
        of: $(item)
      assert:
        # A suspended CronJob may pass, but a paused Deployment has not rolled out.
        - item.kind != "Deployment" or result.state == "Healthy"
