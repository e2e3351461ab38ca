# Flux has applied every Kustomization and HelmRelease that is not suspended.
#
#   canaryd run checks/flux.yaml
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: flux
spec:
  schedule: "@every 1m"
  # An ordinary rollout is over before the verdict turns.
  failureThreshold: 10
  steps:
    - name: kustomizations
      kubernetesResource:
        kind: kustomizations.kustomize.toolkit.fluxcd.io
        namespace: "*"
    - name: applied
      forEach: $(kustomizations.resources)
      health:
        of: $(item)
    - name: helmreleases
      kubernetesResource:
        kind: helmreleases.helm.toolkit.fluxcd.io
        namespace: "*"
        allowEmpty: true
    - name: released
      forEach: $(helmreleases.resources)
      health:
        of: $(item)
