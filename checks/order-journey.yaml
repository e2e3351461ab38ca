# A user can log in, make an order and see it become ready. The order is deleted again, even when the
# run is cut short. Change the paths and field names to your application's. In a cluster, take the
# password from a Secret: `valueFrom: {secretKeyRef: {name: login, key: password}}`.
#
#   LOGIN_PASSWORD=... canaryd run checks/order-journey.yaml --param site=https://shop.example.com
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: order-journey
spec:
  schedule: "@every 5m"
  cookies: true
  params:
    - {name: site, value: "https://shop.example.com"}
    - {name: user, value: canary}
    - name: password
      valueFrom: {env: LOGIN_PASSWORD}
  steps:
    - name: login
      http:
        url: $(params.site)/session
        json:
          user: $(params.user)
          password: $(params.password)
    # It has no retries: a second attempt would make a second order, which nothing deletes.
    - name: create
      needs: [login]
      # The order's number is no secret, and it is wanted in messages.
      sensitive: false
      http:
        url: $(params.site)/orders
        json: {article: canary-test}
    # Each run's URL is a new one, so these two are given names that last.
    - name: poll
      target: $(params.site)/orders/ID
      sensitive: false
      retries: 30
      retryDelay: 2s
      http:
        url: $(params.site)/orders/$(create.json.id)
      assert:
        - result.json.state == "ready"
    - name: delete
      target: $(params.site)/orders/ID
      always: true
      retries: 2
      http:
        method: DELETE
        url: $(params.site)/orders/$(create.json.id)
