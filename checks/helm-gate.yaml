# A template for your own Helm chart. It passes when the release's Deployment has rolled out and each of
# its new Pods answers, so `helm upgrade --wait` fails on a bad version. It needs the operator.
# Copy it into templates/, set the params, and add this to the Deployment's own metadata (not to its
# Pod template):
#
#   annotations:
#     helm-revision: "{{ .Release.Revision }}"
#
# It is a gate and no monitor: Pods that stop being ready later give only a warning.
#
# Helm 3 does not wait for a Canary. There, follow the upgrade with:
#
#   kubectl wait --for=condition=Ready cny/helm-gate --timeout=5m
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  # Put the release's name in this if a namespace has several releases with a gate.
  name: helm-gate
spec:
  schedule: "@every 15s"
  runOnChange: true
  params:
    # Each upgrade changes the spec, so the verdict on an earlier revision does not count.
    - {name: revision, value: "{{ .Release.Revision }}"}
    - {name: deployment, value: "{{ .Release.Name }}"}
    - {name: port, value: 8080}
    - {name: path, value: /healthz}
  steps:
    - name: deployment
      kubernetesResource:
        kind: Deployment
        name: $(params.deployment)
      assert:
        # The operator may see this Canary's change before it sees the Deployment's.
        - result.resources[0].metadata.annotations["helm-revision"] == params.revision
    - name: rollout
      needs: [deployment]
      labels:
        # This fails during every rollout, which should wake nobody.
        severity: warning
      health:
        of: $(deployment.resources[0])
        accept: [Healthy]
    - name: replicaset
      needs: [rollout]
      kubernetesResource:
        kind: ReplicaSet
        labelSelector: $(deployment.resources[0].spec.selector)
        # Kubernetes copies a Deployment's annotations to its current ReplicaSet.
        fieldSelector: metadata.annotations.helm-revision=$(params.revision),spec.replicas!=0
    - name: pods
      needs: [replicaset]
      kubernetesResource:
        kind: Pod
        labelSelector: $(replicaset.resources[0].spec.selector)
        fieldSelector: status.phase=Running,metadata.deletionTimestamp=
      assert:
        # The operator may not have seen every Pod start yet.
        - result.resources | length >= deployment.resources[0].spec.replicas
    # Each Pod is asked at its own address, since a Service may still lead to an old one.
    - name: answers
      needs: [pods]
      forEach: $(pods.resources)
      target: $(item.metadata.name)
      timeout: 5s
      http:
        url: >-
          http://$("[" ~ item.status.podIP ~ "]" if ":" in item.status.podIP
          else item.status.podIP):$(params.port)$(params.path)
