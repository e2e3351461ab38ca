# Every target in a Prometheus file_sd file, JSON or YAML, answers: a URL to a GET, and a host:port to
# a connection. A daemon runs it again when the file changes. A relative path starts at this file.
#
#   canaryd run checks/file-sd.yaml --param file=/etc/prometheus/targets.json
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: file-sd
spec:
  schedule: "@every 1m"
  runOnChange: true
  params:
    - {name: file, value: targets.json}
    - name: groups
      sensitive: false
      valueFrom:
        file: $(params.file)
    - name: targets
      expression: $((params.groups | fromyaml or []) | map(attribute="targets", default=[]) | flatten | select)
  steps:
    - name: listed
      assert:
        - that: params.targets | length > 0
          message: $(params.file) lists no target
        - that: (params.groups | fromyaml) | selectattr("targets", "undefined") | list | length == 0
          message: $(params.file) has a group with no "targets"
    - name: answers
      forEach: $(params.targets)
      when: '"://" in item'
      retries: 1
      http:
        url: $(item)
    - name: accepts
      forEach: $(params.targets)
      when: '"://" not in item'
      timeout: 3s
      retries: 1
      tcp:
        # As for Prometheus, a target with no port is on port 80.
        address: '$(item if item | matches(":[0-9]+$") else item ~ ":80")'
