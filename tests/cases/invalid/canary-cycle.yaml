kind: Canary
metadata: {name: hen}
spec:
  - name: port
    when: lookupCanary("egg").port.ok
    tcp: {address: "127.0.0.1:1"}
---
kind: Canary
metadata: {name: egg}
spec:
  - name: port
    when: lookupCanary("hen").port.ok and lookupCanary("eg").port.ok
    tcp: {address: "127.0.0.1:1"}
