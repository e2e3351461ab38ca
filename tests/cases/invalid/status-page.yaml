kind: StatusPage
metadata: {name: main}
spec:
  title: ""
  logo: data:text/html,hello
  links:
    - {name: Script, url: "javascript:alert(1)"}
    - {name: Picture, url: "data:image/png,x"}
    - {name: Login, url: "https://user:hunter2@example.com/"}
    - {name: Header, url: "https://example.com;script-src/"}
  groups:
    - name: Shop
      components:
        - {name: Checkout, canary: Shop/checkout}
        - {name: Checkout, canary: checkout, stpe: pay}
        - {name: Search}
    - name: Hosts
      componentsFrom: {canary: checkout, label: target}
    - name: Empty
  notices:
    - {title: Upgrade, from: tomorrow}
    - {title: Upgrade, from: "2027-01-10T02:00:00Z", until: 2027-01-09}
---
kind: Canary
metadata: {name: checkout}
spec:
  - {name: pay, assert: ["true"]}
