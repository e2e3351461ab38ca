kind: Canary
metadata: {name: plaintext}
spec:
  steps:
    - name: database
      postgres:
        address: db.test
        username: probe
        tls:
    - name: port
      tcp:
        address: a.test:1
        tls:
    - name: cache
      redis: {address: cache.test}
      warn: {validFor: 30d}
    - name: socket
      websocket:
        url: ws://a.test/
        tls: {revocation: true}
        expect: {validFor: 30d}
