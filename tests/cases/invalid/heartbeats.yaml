apiVersion: canaryd.dev/v1
kind: Canary
metadata: {name: jobs}
spec:
  params:
    - {name: today, expression: $(now)}
    - {name: daily, expression: $(params.today)}
  steps:
    - name: empty
      heartbeat:
        within: 0s
        token: " "
    - name: many
      forEach: [a, b]
      failureThreshold: 3
      expectFailure: [missing]
      heartbeat: {within: 1h, token: sesame}
    - name: of-a-step
      heartbeat: {within: 1h, token: $(empty.message)}
    - name: of-the-time
      heartbeat: {within: 1h, token: $(params.daily)}
    - name: computed
      heartbeat: {within: $(params.daily), token: sesame}
    - name: whole
      heartbeat: $(params.daily)
    - name: lacking
      heartbeat: {within: 1h}
