# Every Deployment, StatefulSet and DaemonSet has rolled out, and has the Pods that it wants.
#
#   canaryd run checks/workloads.yaml
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: workloads
spec:
  schedule: "@every 1m"
  # An ordinary rollout is over before the verdict turns.
  failureThreshold: 10
  steps:
    - name: deployments
      kubernetesResource:
        kind: Deployment
        namespace: "*"
    - name: deployments-healthy
      forEach: $(deployments.resources)
      health:
        of: $(item)
    - name: statefulsets
      kubernetesResource:
        kind: StatefulSet
        namespace: "*"
        allowEmpty: true
    - name: statefulsets-healthy
      forEach: $(statefulsets.resources)
      health:
        of: $(item)
    - name: daemonsets
      kubernetesResource:
        kind: DaemonSet
        namespace: "*"
        allowEmpty: true
    - name: daemonsets-healthy
      forEach: $(daemonsets.resources)
      health:
        of: $(item)
