kind: Canary
metadata: {name: warn}
spec:
  steps:
    - name: port
      icmp: {address: db.test}
      warn: {validFor: 14d}
    - name: closed
      tcp: {address: "db.example.com:23"}
      expectFailure: [connect]
      warn: {maxDuration: 1s}
    - name: page
      http: {url: "https://example.com/"}
      warn:
        assert: [result.stauts == 200]
    - name: never
      http: {url: "https://example.com/"}
      failureThreshold: 0
    - name: late
      http: {url: "https://example.com/", expect: {maxDuration: 1s}}
      warn: {maxDuration: 30s}
