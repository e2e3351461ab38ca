kind: Notifier
metadata: {name: nowhere}
spec: {wait: 1m}
---
kind: Notifier
metadata: {name: two}
spec:
  slack: {url: "https://chat.example/a"}
  discord: {url: "https://chat.example/b"}
---
kind: Notifier
metadata: {name: misspelt}
spec:
  slak: {url: "https://chat.example/a"}
---
kind: Notifier
metadata: {name: names}
spec:
  params:
    - {name: url, valueFrom: {env: CHAT_URL}}
    - {name: late, expression: $(now)}
  when: incident.severty == "critical" or incident.team == "shop" or severity == "critical"
  remindEvery: 0s
  wait: 30
  slack: {url: $(params.ulr)/$(incident.id)}
---
kind: Notifier
metadata: {name: empty}
spec:
  when:
  webhook: {url: "https://hook.example/", json: {text: $(incident.mesage)}}
---
kind: Notifier
metadata: {name: never}
spec:
  when: incident.severity == "Critical" or "up" != incident.state or incident.cause not in ["step", "targets"]
  webhook:
    url: ${HOOK_URL}
    headers: {Authorization: Bearer $TOKEN}
    json: {closed: $(event == "closed")}
---
kind: Notifier
metadata: {name: cel}
spec:
  when: ${incident.outcome != "over" && incident.reason in ["timeout", "late"]}
  slack: {url: "https://chat.example/a"}
