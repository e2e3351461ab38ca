kind: Canary
metadata: {name: web}
spec:
  suspend: maybe
  failureThreshold: 0
  steps:
    - just text
    - name: home
      retries: 1.5
      concurrency: -1
      labels: [team]
      http: http://127.0.0.1:1
    - name: other
      retries: 5000000000
      expectFailure: [conect, refused]
      assert:
        - result.body == "state: up"
      dns: {name: [a.test], type: SVR}
