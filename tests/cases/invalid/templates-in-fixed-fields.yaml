kind: Canary
metadata: {name: web}
spec:
  params: [{name: n, value: 3}]
  steps:
    - name: home
      retries: $(params.n)
      timeout: $(params.n)s
      http:
        url: http://127.0.0.1:1
        maxBody: $(params.n)
        tls: {insecure: $(params.n)}
        expect: {status: $(params.n)}
