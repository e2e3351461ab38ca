kind: Canary
metadata: {name: web}
spec:
  schedule: "0 0 30 2 *"
  timeZone: Europe/Berln
  resolver: dns.example.test
  maintenance:
    - {schedule: "@every 1h", for: 3M}
    - {schedule: "0 25 * * *", for: 1h}
  steps:
    - name: home
      timeout: 30
      forEach: [1, 2]
      minPassing: 120%
      http:
        url: http://127.0.0.1:1
        maxBody: lots
        expect: {status: [2xx, okay]}
