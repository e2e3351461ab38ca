# A user can log in, and the token that comes back opens a protected page which is shut without it.
# Change the paths and field names to your application's. In a cluster, take the password from a
# Secret: `valueFrom: {secretKeyRef: {name: login, key: password}}`.
#
#   LOGIN_PASSWORD=... canaryd run checks/login.yaml --param site=https://shop.example.com
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: login
spec:
  schedule: "@every 5m"
  params:
    - {name: site, value: "https://shop.example.com"}
    - {name: page, value: /orders}
    - {name: user, value: canary}
    - name: password
      valueFrom: {env: LOGIN_PASSWORD}
  steps:
    - name: shut
      http:
        url: $(params.site)$(params.page)
        expect: {status: [401, 403]}
    - name: login
      http:
        method: POST
        url: $(params.site)/session
        json:
          user: $(params.user)
          password: $(params.password)
    - name: open
      needs: [login]
      http:
        url: $(params.site)$(params.page)
        headers:
          Authorization: Bearer $(login.json.token)
