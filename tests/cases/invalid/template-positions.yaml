kind: Canary
metadata: {name: web}
spec:
  params: [{name: host, value: 127.0.0.1}]
  steps:
    - name: home
      timout: 1s
      http:
        url: http://$(params.hots)/
        headers:
          Single: 'it''s $(params.host | uper)'
          Double: "caf\u00e9 \"$(nowhere.x)\""
          Wide: 日本語 $(itme)
        body: |
          first line
            second $(params.host +)
      assert: >-
        result.status == 200 and
        reslt.duration < 1
