rule_files: [../alerts.yaml]
evaluation_interval: 30s
tests:
  - name: a shared incident is the only alert, while it lasts and after
    interval: 1m
    input_series:
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect"}'
        values: 0x14 stale
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect", incident_state="down", incident_message="refused", incident_url="http://canaryd.test/?incident=1"}'
        values: 1x14 stale
      - series: 'canaryd_incident_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect"}'
        values: 2000x14 stale
      - series: 'canaryd_step_shared_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http"}'
        values: 2000x14 stale
      - series: 'canaryd_step_critical_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http"}'
        values: 1001x16 stale
      - series: 'canaryd_step_results{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", reason="connect"}'
        values: 3001x16 stale
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 0x16 1x8
      - series: 'canaryd_canary_success{job="canaryd", instance="a", canary_namespace="shop", canary="web"}'
        values: 0x16 1x8
    alert_rule_test:
      - {eval_time: 1m30s, alertname: CanarydSharedFailure}
      - eval_time: 2m
        alertname: CanarydSharedFailure
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, severity: critical, incident_cause: address, incident_subject: "192.0.2.1:443", reason: connect}
            exp_annotations:
              summary: "2000 targets are failing together: refused (address 192.0.2.1:443)"
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydsharedfailure
      - {eval_time: 16m, alertname: CanarydSharedFailure}
    promql_expr_test:
      - expr: last_over_time(ALERTS{alertname!~"CanarydSharedFailure|CanarydDown", alertstate="firing"}[25m])
        eval_time: 25m

  - name: it stays one alert as members leave and the leader changes
    interval: 30s
    input_series:
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect"}'
        values: 0x9 stale
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect", incident_state="down", incident_message="refused", incident_url="http://canaryd.test/?incident=1"}'
        values: 1x9 stale
      - series: 'canaryd_incident_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect"}'
        values: 300x9 stale
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="b", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect"}'
        values: _x12 0x10
      - series: 'canaryd_incident_info{job="canaryd", instance="b", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect", incident_state="down", incident_message="refused", incident_url="http://canaryd.test/?incident=1"}'
        values: _x12 1x10
      - series: 'canaryd_incident_targets{job="canaryd", instance="b", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect"}'
        values: _x12 200x10
    alert_rule_test:
      - eval_time: 7m
        alertname: CanarydSharedFailure
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, severity: critical, incident_cause: address, incident_subject: "192.0.2.1:443", reason: connect}
            exp_annotations:
              summary: "200 targets are failing together: refused (address 192.0.2.1:443)"
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydsharedfailure
    promql_expr_test:
      - expr: max(count_over_time(ALERTS{alertname="CanarydSharedFailure"}[7m])) / count(last_over_time(ALERTS{alertname="CanarydSharedFailure"}[7m]))
        eval_time: 8m
        exp_samples:
          - {labels: '{}', value: 13}

  - name: one that spans Canaries has the labels that are left, and the severity of its members
    interval: 1m
    input_series:
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", type="http", severity="warning", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect"}'
        values: 0x5
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", type="http", severity="warning", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect", incident_state="down", incident_message="refused", incident_url="http://canaryd.test/?incident=1"}'
        values: 1x5
      - series: 'canaryd_incident_targets{job="canaryd", instance="a", canary_namespace="shop", type="http", severity="warning", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect"}'
        values: 300x5
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect", team="pay", exported_severity="info"}'
        values: 0x5
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect", incident_state="down", incident_message="refused", incident_url="http://canaryd.test/?incident=1", team="pay", exported_severity="info"}'
        values: 1x5
      - series: 'canaryd_incident_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect", team="pay", exported_severity="info"}'
        values: 300x5
    alert_rule_test:
      - eval_time: 3m
        alertname: CanarydSharedFailure
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, type: http, severity: warning, incident_cause: address, incident_subject: "192.0.2.1:443", reason: connect}
            exp_annotations:
              summary: "300 targets are failing together: refused (address 192.0.2.1:443)"
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydsharedfailure
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, severity: info, incident_cause: address, incident_subject: "192.0.2.1:443", reason: connect, team: pay}
            exp_annotations:
              summary: "300 targets are failing together: refused (address 192.0.2.1:443)"
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydsharedfailure

  - name: a provisional incident waits to be merged
    interval: 1m
    input_series:
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status"}'
        values: _x5 0x1 stale
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", incident_provisional="true"}'
        values: _x5 1x1 stale
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect"}'
        values: _x7 0x3
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect", incident_state="down", incident_message="refused", incident_url="http://canaryd.test/?incident=1"}'
        values: _x7 1x3
      - series: 'canaryd_incident_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect"}'
        values: _x7 300x3
    alert_rule_test:
      - eval_time: 7m
        alertname: CanarydSharedFailure
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, severity: critical, incident_cause: address, incident_subject: "192.0.2.1:443", reason: connect}
            exp_annotations:
              summary: "300 targets are failing together: refused (address 192.0.2.1:443)"
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydsharedfailure
    promql_expr_test:
      - expr: last_over_time(ALERTS{alertname="CanarydCheckFailing", alertstate="firing"}[10m])
        eval_time: 10m

  - name: but not for ever
    interval: 1m
    input_series:
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status"}'
        values: 0x5
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", incident_provisional="true"}'
        values: 1x5
    alert_rule_test:
      - {eval_time: 2m30s, alertname: CanarydCheckFailing}
      - eval_time: 3m
        alertname: CanarydCheckFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: cart, reason: status, severity: critical}
            exp_annotations:
              summary: "cart is failing: status 503 (shop/web, step get)"
              description: "It has been down since 1970-01-01 00:00:00 +0000 UTC at the latest."
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydcheckfailing

  - name: a member that outlasts the cause has two minutes to recover
    interval: 1m
    input_series:
      - series: 'canaryd_target_down{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart"}'
        values: 1x15
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect"}'
        values: 0x9 stale
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect", incident_state="down", incident_message="refused", incident_url="http://canaryd.test/?incident=1"}'
        values: 1x9 stale
      - series: 'canaryd_incident_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect"}'
        values: 300x9 stale
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status"}'
        values: _x10 0x5
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1"}'
        values: _x10 1x5
    alert_rule_test:
      - {eval_time: 11m30s, alertname: CanarydCheckFailing}
      - eval_time: 12m
        alertname: CanarydCheckFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: cart, reason: status, severity: critical}
            exp_annotations:
              summary: "cart is failing: status 503 (shop/web, step get)"
              description: "It has been down since 1970-01-01 00:10:00 +0000 UTC at the latest."
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydcheckfailing
