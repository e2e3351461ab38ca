# Every object that a Flux Kustomization deployed is there and healthy; with `kind: HelmRelease`, the
# same for one of those. canaryd must be allowed to read each kind that it holds.
#
#   canaryd run checks/flux-release.yaml --param release=shop --param namespace=flux-system
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: flux-release
spec:
  schedule: "@every 1m"
  runOnChange: true
  params:
    - {name: release, value: shop}
    - {name: kind, value: Kustomization}
    - name: namespace
      expression: $(canary.metadata.namespace)
  steps:
    - name: deployed
      release:
        kind: $(params.kind)
        name: $(params.release)
        namespace: $(params.namespace)
    - name: healthy
      forEach: $(deployed.resources)
      health:
        of: $(item)
      assert:
        # A suspended CronJob may pass, but a paused Deployment has not rolled out.
        - item.kind != "Deployment" or result.state == "Healthy"
