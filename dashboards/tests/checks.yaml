rule_files: [../alerts.yaml]
evaluation_interval: 30s
tests:
  - name: a failure alerts after two minutes, and clears
    interval: 1m
    input_series:
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="https://shop.test/", reason="status"}'
        values: _x3 1x14 stale
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 1x2 0x14 1x10
      - series: 'canaryd_canary_success{job="canaryd", instance="a", canary_namespace="shop", canary="web"}'
        values: 1x2 0x14 1x10
    alert_rule_test:
      - {eval_time: 4m30s, alertname: CanarydCheckFailing}
      - eval_time: 5m
        alertname: CanarydCheckFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: "https://shop.test/", reason: status, severity: critical}
            exp_annotations:
              summary: "https://shop.test/ is failing: status (shop/web, step get)"
              description: "It began at 1970-01-01 00:03:00 +0000 UTC. The status page has the message."
      - {eval_time: 16m, alertname: CanarydCanaryFailing}
      - {eval_time: 17m, alertname: CanarydManyChecksFailing}
      - {eval_time: 20m, alertname: CanarydCheckFailing}

  - name: single failed runs do not alert
    interval: 1m
    input_series:
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="https://shop.test/", reason="timeout"}'
        values: 1 stale _ _ 1 stale
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 0 1 1 1 0 1
      - series: 'canaryd_canary_success{job="canaryd", instance="a", canary_namespace="shop", canary="web"}'
        values: 0 1 1 1 0 1
    alert_rule_test:
      - {eval_time: 1m, alertname: CanarydCheckFailing}
      - {eval_time: 4m30s, alertname: CanarydCheckFailing}

  - name: a reason that changes with every run still alerts
    interval: 1m
    input_series:
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="https://shop.test/", reason="timeout"}'
        values: 1 stale 1 stale
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="https://shop.test/", reason="connect"}'
        values: _ 1 stale 1
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 0x3
      - series: 'canaryd_canary_success{job="canaryd", instance="a", canary_namespace="shop", canary="web"}'
        values: 0x3
    alert_rule_test:
      - eval_time: 2m
        alertname: CanarydCheckFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: "https://shop.test/", reason: timeout, severity: critical}
            exp_annotations:
              summary: "https://shop.test/ is failing: timeout (shop/web, step get)"
              description: "It began at 1970-01-01 00:00:00 +0000 UTC. The status page has the message."

  - name: a new leader goes on with the same alert
    interval: 30s
    input_series:
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="https://shop.test/", reason="status"}'
        values: 1x9 stale
      - series: 'canaryd_check_failure{job="canaryd", instance="b", canary_namespace="shop", canary="web", step="get", type="http", target="https://shop.test/", reason="status"}'
        values: _x12 1x10
    alert_rule_test:
      - eval_time: 5m30s
        alertname: CanarydCheckFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: "https://shop.test/", reason: status, severity: critical}
            exp_annotations:
              summary: "https://shop.test/ is failing: status (shop/web, step get)"
              description: "It began at 1970-01-01 00:00:00 +0000 UTC. The status page has the message."
      - eval_time: 7m
        alertname: CanarydCheckFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: "https://shop.test/", reason: status, severity: critical}
            exp_annotations:
              summary: "https://shop.test/ is failing: status (shop/web, step get)"
              description: "It began at 1970-01-01 00:00:00 +0000 UTC. The status page has the message."

  - name: two replicas that both check give one alert
    interval: 1m
    input_series:
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="https://shop.test/", reason="status"}'
        values: 1x5
      - series: 'canaryd_check_failure{job="canaryd", instance="b", canary_namespace="shop", canary="web", step="get", type="http", target="https://shop.test/", reason="status"}'
        values: 1x5
    alert_rule_test:
      - eval_time: 3m
        alertname: CanarydCheckFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: "https://shop.test/", reason: status, severity: critical}
            exp_annotations:
              summary: "https://shop.test/ is failing: status (shop/web, step get)"
              description: "It began at 1970-01-01 00:00:00 +0000 UTC. The status page has the message."

  - name: a step's labels reach the alert, and can set its severity
    interval: 1m
    input_series:
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="https://shop.test/", team="pay", severity="info", reason="status"}'
        values: 1x5
    alert_rule_test:
      - eval_time: 3m
        alertname: CanarydCheckFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: "https://shop.test/", reason: status, team: pay, severity: info}
            exp_annotations:
              summary: "https://shop.test/ is failing: status (shop/web, step get)"
              description: "It began at 1970-01-01 00:00:00 +0000 UTC. The status page has the message."

  - name: failureThreshold holds the alert back
    interval: 1m
    input_series:
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="https://shop.test/", reason="status"}'
        values: 1x10
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 0x10
      - series: 'canaryd_canary_success{job="canaryd", instance="a", canary_namespace="shop", canary="web"}'
        values: 1x4 0x5
    alert_rule_test:
      - {eval_time: 4m, alertname: CanarydCheckFailing}
      - eval_time: 5m
        alertname: CanarydCheckFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: "https://shop.test/", reason: status, severity: critical}
            exp_annotations:
              summary: "https://shop.test/ is failing: status (shop/web, step get)"
              description: "It began at 1970-01-01 00:00:00 +0000 UTC. The status page has the message."

  - name: a failure within minPassing only warns
    interval: 1m
    input_series:
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="https://shop.test/", reason="connect"}'
        values: 1x20
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 1x20
      - series: 'canaryd_canary_success{job="canaryd", instance="a", canary_namespace="shop", canary="web"}'
        values: 0x20
    alert_rule_test:
      - {eval_time: 14m, alertname: CanarydFailureTolerated}
      - {eval_time: 16m, alertname: CanarydCheckFailing}
      - {eval_time: 16m, alertname: CanarydCanaryFailing}
      - eval_time: 16m
        alertname: CanarydFailureTolerated
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: "https://shop.test/", reason: connect, severity: warning}
            exp_annotations:
              summary: "https://shop.test/ is failing within minPassing: connect (shop/web, step get)"

  - name: a Canary whose failing targets never last alerts as a whole
    interval: 1m
    input_series:
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 0x15
      - series: 'canaryd_canary_success{job="canaryd", instance="a", canary_namespace="shop", canary="web"}'
        values: 0x15
    alert_rule_test:
      - {eval_time: 9m, alertname: CanarydCanaryFailing}
      - eval_time: 11m
        alertname: CanarydCanaryFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, severity: critical}
            exp_annotations:
              summary: "shop/web keeps failing, each time at other targets"

  - name: a flood is named by its commonest reason
    interval: 1m
    input_series:
      - series: 'canaryd:checks_failing:count{job="canaryd", canary_namespace="shop", canary="web", step="get", reason="timeout"}'
        values: 900x7
      - series: 'canaryd:checks_failing:count{job="canaryd", canary_namespace="shop", canary="web", step="get", reason="connect"}'
        values: 100x2 101x4
    alert_rule_test:
      - {eval_time: 4m, alertname: CanarydManyChecksFailing}
      - eval_time: 6m
        alertname: CanarydManyChecksFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, reason: timeout, severity: critical}
            exp_annotations:
              summary: "900 targets are failing: timeout (shop/web, step get)"
              description: "Only the 1,000 that have failed longest have alerts of their own."
