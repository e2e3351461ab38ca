apiVersion: v1
stringData:
  password: hunter2: oops
kind: Secret
---
kind: List
items: [{apiVersion: v1, kind: Secret, data: {a: aHVudGVyMg==}}, {kind: Canery}]
