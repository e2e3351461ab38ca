kind: Canary
metadata: {name: at-sign}
spec:
  schedule: @every 30s
---
kind: Canary
metadata: {name: star}
spec:
  schedule: */5 * * * *
---
kind: Canary
metadata: {name: all}
spec:
  - name: found
    kubernetesResource:
      namespace: *
---
kind: Canary
metadata: {name: brackets}
spec:
  - name: home
    http: {url: $(item.hosts[0])}
---
kind: Canary
metadata: {name: indentation}
spec:
  - name: home
      http: {}
---
kind: Canary
metadata: {name: tab}
spec:
	- name: home
---
kind: Canary
metadata: {name: tag}
spec:
  - name: home
    target: !important
    tcp: {address: "127.0.0.1:1"}
---
kind: Canary
metadata: {name: "unclosed}
