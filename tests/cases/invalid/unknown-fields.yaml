kind: Canary
metadata: {name: web, lables: {team: shop}}
spec:
  Schedule: "@hourly"
  steps:
    - name: home
      timout: 5s
      http:
        ur: http://127.0.0.1:1
    - name: misindented
      tcp:
      address: 127.0.0.1:1
    - name: misspelt-action
      htp: {url: "http://127.0.0.1:1"}
    - name: nothing-near
      tcp: {address: "127.0.0.1:1", colour: red}
