kind: Canary
metadata: {name: web}
spec:
  - name: idle
  - name: both
    tcp: {address: "127.0.0.1:1"}
    http: {url: "http://127.0.0.1:1"}
  - name: both
    needs: [idel, last]
    tcp: {address: $(last.reply)}
  - name: item
    labels: {job: x, not-a-label: y}
    tcp: {address: $(item)}
  - name: last
    tcp: {address: "127.0.0.1:1"}
