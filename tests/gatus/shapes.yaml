# One of each shape that Gatus's configuration has. Nothing here is ever dialled.
x-defaults: &defaults
  interval: 2m
  client: {dns-resolver: "udp://192.0.2.53:53", timeout: 5s}
  alerts: [{type: telegram}]

metrics: true
storage: {type: sqlite, path: /data/data.db}
web: {port: "${WEB_PORT}"}
connectivity:
  checker: {target: "192.0.2.53:53", interval: 1m}
ui:
  title: Status | Example
  header: Example
  logo: https://example.test/logo.png
  link: https://example.test
  buttons: [{name: Help, link: "https://help.${DOMAIN}"}]
maintenance: {start: "23:30", duration: 1h, timezone: Europe/Berlin, every: [Monday, Thursday]}
announcements:
  - {timestamp: 2026-01-10T02:00:00Z, type: warning, message: The database is moved tonight.}
  - {timestamp: 2025-01-10T02:00:00Z, message: Over., archived: true}

alerting:
  telegram:
    token: ${TELEGRAM_TOKEN}
    id: "-100123"
    default-alert: {failure-threshold: 5, send-on-resolved: true, description: It is down.}
    overrides: [{group: shop, id: "-100456"}]
  slack: {webhook-url: "${SLACK_URL}"}
  discord: {webhook-url: "$${DISCORD_URL}", title: Down}
  teams-workflows: {webhook-url: "https://teams.example.test/hook"}
  pushover: {application-token: $PUSHOVER_TOKEN, user-key: $PUSHOVER_USER, priority: 1}
  ntfy: {url: "https://ntfy.example.test/", topic: "${NTFY_TOPIC}", priority: 4}
  pagerduty: {integration-key: "${PAGERDUTY_KEY}"}
  email:
    from: status@example.test
    password: ${SMTP_PASSWORD}
    host: smtp.${DOMAIN}
    port: 587
    to: a@example.test, b@example.test
  custom:
    url: https://hooks.example.test/status
    method: POST
    headers: {Content-Type: application/json}
    body: '{"text": "[ALERT_TRIGGERED_OR_RESOLVED]: [ENDPOINT_GROUP]/[ENDPOINT_NAME]: [RESULT_ERRORS]"}'
    placeholders:
      ALERT_TRIGGERED_OR_RESOLVED: {TRIGGERED: down, RESOLVED: up}
  matrix: {access-token: unused}

endpoints:
  - <<: *defaults
    name: Front page
    group: shop
    url: https://shop.${DOMAIN}/
    ui: {hide-url: true}
    extra-labels: {team: web}
    conditions:
      - "[STATUS] == 200"
      - "[RESPONSE_TIME] < 800"
      - "[CERTIFICATE_EXPIRATION] > 72h"
      - "[DOMAIN_EXPIRATION] > 720h"
  - name: API (v2)
    url: https://api.example.test/health?key=${API_KEY}
    headers: {Authorization: "Bearer ${API_TOKEN}"}
    timeout: 3s
    conditions:
      - "[STATUS] == any(200, 429)"
      - "[BODY].status == UP"
      - "[BODY].lag < 5"
      - "len([BODY].nodes) >= 3"
      - "has([BODY].errors) == false"
      - "[BODY].nodes[0].version == pat(1.*)"
      - "[BODY].release == ${RELEASE}"
      - "[IP] == pat(192.0.2.*)"
    alerts:
      - {type: slack, minimum-reminder-interval: 1h}
      - {type: discord}
      - {type: teams-workflows}
      - {type: pushover}
      - {type: ntfy}
      - {type: pagerduty}
      - {type: email}
      - {type: custom}
      - {type: telegram, failure-threshold: 3}
  - name: search
    url: https://api.example.test/graphql
    method: POST
    graphql: true
    body: "{ shop(name: \"[ENDPOINT_NAME]\") { id } }"
    client:
      insecure: true
      ignore-redirect: true
      oauth2: {token-url: "https://id.example.test/token", client-id: status, client-secret: "${CLIENT_SECRET}", scopes: [read]}
    conditions: ["[STATUS] < 400"]
  - name: guarded
    url: 192.0.2.53
    dns: {query-name: "admin.${DOMAIN}", query-type: A}
    conditions: ["len([BODY]) == 0"]
  - {name: mail exchanger, url: 192.0.2.53, dns: {query-name: example.test, query-type: MX}, conditions: ["[DNS_RCODE] == NOERROR", "[BODY] == mail.example.test."]}
  - {name: database, url: "tcp://db.example.test:${DB_PORT}", conditions: ["[CONNECTED] == true"]}
  - {name: closed, url: "tcp://db.example.test:23", conditions: ["[CONNECTED] == false"]}
  - {name: echo, url: "udp://echo.example.test:7", body: hello, conditions: ["[BODY] == hello"]}
  - {name: router, url: "icmp://192.0.2.1", client: {network: ip4}, conditions: ["[CONNECTED] == true"]}
  - {name: directory, url: "tls://ldap.example.test:636", conditions: ["[CONNECTED] == true", "[CERTIFICATE_EXPIRATION] > 48h"]}
  - {name: mail, url: "starttls://smtp.example.test:587", conditions: ["[CONNECTED] == true"]}
  - {name: cart, url: "grpcs://cart.example.test:443", conditions: ["[BODY].status == SERVING"]}
  - {name: feed, url: "wss://feed.example.test/", body: status, conditions: ["[BODY] == pat(*ok*)"]}
  - {name: bastion, url: "ssh://bastion.example.test", conditions: ["[CONNECTED] == true", "[STATUS] == 0"]}
  - {name: old, enabled: false, url: "${OLD_URL}", conditions: ["[STATUS] != 404"]}

external-endpoints:
  - {name: backup, group: jobs, token: "${BACKUP_TOKEN}", heartbeat: {interval: 26h}, alerts: [{type: slack}]}

suites:
  - name: order
    group: shop
    context: {article: test}
    endpoints:
      - name: create
        url: https://api.example.test/orders
        method: POST
        body: '{"article": "[CONTEXT].article"}'
        conditions: ["[STATUS] == 201"]
        store: {id: "[BODY].id"}
      - name: read
        url: https://api.example.test/orders/[CONTEXT].id
        conditions: ["[STATUS] == 200", "[BODY].id == [CONTEXT].id"]
      - name: delete
        always-run: true
        method: DELETE
        url: https://api.example.test/orders/[CONTEXT].id
        conditions: ["[STATUS] == 204"]
