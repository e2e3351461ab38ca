rule_files: [../alerts.yaml]
evaluation_interval: 30s
tests:
  - name: an incident alerts after two minutes, and clears
    interval: 1m
    input_series:
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status"}'
        values: _x3 180x14 stale
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1"}'
        values: _x3 1x14 stale
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", reason="status"}'
        values: _x3 1x14 stale
      - series: 'canaryd_step_critical_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http"}'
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
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: cart, reason: status, severity: critical}
            exp_annotations:
              summary: "cart is failing: status 503 (shop/web, step get)"
              description: "It has been down since 1970-01-01 00:03:00 +0000 UTC at the latest."
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydcheckfailing
      - {eval_time: 16m, alertname: CanarydCanaryFailing}
      - {eval_time: 16m, alertname: CanarydCheckDegraded}
      - {eval_time: 16m, alertname: CanarydSharedFailure}
      - {eval_time: 17m, alertname: CanarydManyChecksFailing}
      - {eval_time: 19m, alertname: CanarydCheckFailing}
    promql_expr_test:
      - expr: canaryd:check_alerting_since:timestamp_seconds
        eval_time: 5m
        exp_samples:
          - {labels: 'canaryd:check_alerting_since:timestamp_seconds{job="canaryd", canary_namespace="shop", canary="web", step="get", type="http", target="cart", reason="status"}', value: 180}
      - expr: canaryd:check_failing_since:timestamp_seconds
        eval_time: 5m
        exp_samples:
          - {labels: 'canaryd:check_failing_since:timestamp_seconds{job="canaryd", canary_namespace="shop", canary="web", step="get", type="http", target="cart"}', value: 180}

  - name: single failed runs do not alert
    interval: 1m
    input_series:
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status"}'
        values: 0 stale _ _ 240 stale
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1"}'
        values: 1 stale _ _ 1 stale
    promql_expr_test:
      - expr: last_over_time(ALERTS{alertname="CanarydCheckFailing", alertstate="firing"}[7m])
        eval_time: 7m

  - name: a change of message is the same alert
    interval: 1m
    input_series:
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status"}'
        values: 0x8
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1"}'
        values: 1x3 stale
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="connection refused", incident_url="http://canaryd.test/?incident=1"}'
        values: _x4 1x4
    alert_rule_test:
      - eval_time: 3m
        alertname: CanarydCheckFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: cart, reason: status, severity: critical}
            exp_annotations:
              summary: "cart is failing: status 503 (shop/web, step get)"
              description: "It has been down since 1970-01-01 00:00:00 +0000 UTC at the latest."
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydcheckfailing
      - eval_time: 5m
        alertname: CanarydCheckFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: cart, reason: status, severity: critical}
            exp_annotations:
              summary: "cart is failing: connection refused (shop/web, step get)"
              description: "It has been down since 1970-01-01 00:00:00 +0000 UTC at the latest."
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydcheckfailing
    promql_expr_test:
      - expr: max(count_over_time(ALERTS{alertname="CanarydCheckFailing"}[7m])) / count(last_over_time(ALERTS{alertname="CanarydCheckFailing"}[7m]))
        eval_time: 8m
        exp_samples:
          - {labels: '{}', value: 13}

  - name: a short break neither restarts the count nor changes the reason
    interval: 30s
    input_series:
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status"}'
        values: 0x1 stale
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1"}'
        values: 1x1 stale
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="timeout"}'
        values: _x3 90x10
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="timeout", incident_state="down", incident_message="timed out", incident_url="http://canaryd.test/?incident=1"}'
        values: _x3 1x10
    alert_rule_test:
      - {eval_time: 1m30s, alertname: CanarydCheckFailing}
      - eval_time: 2m
        alertname: CanarydCheckFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: cart, reason: status, severity: critical}
            exp_annotations:
              summary: "cart is failing: timed out (shop/web, step get)"
              description: "It has been down since 1970-01-01 00:00:00 +0000 UTC at the latest."
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydcheckfailing
      - eval_time: 6m
        alertname: CanarydCheckFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: cart, reason: status, severity: critical}
            exp_annotations:
              summary: "cart is failing: timed out (shop/web, step get)"
              description: "It has been down since 1970-01-01 00:00:00 +0000 UTC at the latest."
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydcheckfailing

  - name: a new leader goes on with the same alert
    interval: 30s
    input_series:
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", pod="one"}'
        values: 0x9 stale
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", pod="one"}'
        values: 1x9 stale
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="b", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", pod="two"}'
        values: _x12 0x10
      - series: 'canaryd_incident_info{job="canaryd", instance="b", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", pod="two"}'
        values: _x12 1x10
    alert_rule_test:
      - eval_time: 7m
        alertname: CanarydCheckFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: cart, reason: status, severity: critical}
            exp_annotations:
              summary: "cart is failing: status 503 (shop/web, step get)"
              description: "It has been down since 1970-01-01 00:00:00 +0000 UTC at the latest."
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydcheckfailing
    promql_expr_test:
      - expr: max(count_over_time(ALERTS{alertname="CanarydCheckFailing"}[7m])) / count(last_over_time(ALERTS{alertname="CanarydCheckFailing"}[7m]))
        eval_time: 8m
        exp_samples:
          - {labels: '{}', value: 13}

  - name: two replicas that disagree on the reason give one alert
    interval: 1m
    input_series:
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status"}'
        values: 0x5
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1"}'
        values: 1x5
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="b", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="timeout"}'
        values: _ 60x4
      - series: 'canaryd_incident_info{job="canaryd", instance="b", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="timeout", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1"}'
        values: _ 1x4
    alert_rule_test:
      - eval_time: 3m
        alertname: CanarydCheckFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: cart, reason: status, severity: critical}
            exp_annotations:
              summary: "cart is failing: status 503 (shop/web, step get)"
              description: "It has been down since 1970-01-01 00:00:00 +0000 UTC at the latest."
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydcheckfailing

  - name: a step's labels reach the alert, and can set its severity
    interval: 1m
    input_series:
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", team="pay", exported_severity="info"}'
        values: 0x5
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", team="pay", exported_severity="info"}'
        values: 1x5
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="warning", incident_cause="target", incident_subject="cart", reason="status", team="blog", exported_severity="warning"}'
        values: 0x5
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="warning", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", team="blog", exported_severity="warning"}'
        values: 1x5
    alert_rule_test:
      - eval_time: 3m
        alertname: CanarydCheckFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: cart, reason: status, severity: info, team: pay}
            exp_annotations:
              summary: "cart is failing: status 503 (shop/web, step get)"
              description: "It has been down since 1970-01-01 00:00:00 +0000 UTC at the latest."
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydcheckfailing
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: cart, reason: status, severity: warning, team: blog}
            exp_annotations:
              summary: "cart is failing: status 503 (shop/web, step get)"
              description: "It has been down since 1970-01-01 00:00:00 +0000 UTC at the latest."
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydcheckfailing
    promql_expr_test:
      - expr: count by (severity) (canaryd:check_alerting_since:timestamp_seconds)
        eval_time: 3m
        exp_samples:
          - {labels: '{severity="info"}', value: 1}
          - {labels: '{severity="warning"}', value: 1}

  - name: the runs before failureThreshold count towards the two minutes
    interval: 1m
    input_series:
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status"}'
        values: _x5 0x5
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1"}'
        values: _x5 1x5
      - series: 'canaryd_target_down{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart"}'
        values: _x5 1x5
    alert_rule_test:
      - {eval_time: 4m30s, alertname: CanarydCheckFailing}
      - eval_time: 5m
        alertname: CanarydCheckFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: cart, reason: status, severity: critical}
            exp_annotations:
              summary: "cart is failing: status 503 (shop/web, step get)"
              description: "It has been down since 1970-01-01 00:00:00 +0000 UTC at the latest."
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydcheckfailing

  - name: a daemon's clock that is ahead delays nothing
    interval: 1m
    input_series:
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status"}'
        values: 3600x5
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1"}'
        values: 1x5
    alert_rule_test:
      - eval_time: 2m
        alertname: CanarydCheckFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: cart, reason: status, severity: critical}
            exp_annotations:
              summary: "cart is failing: status 503 (shop/web, step get)"
              description: "It has been down since 1970-01-01 00:00:00 +0000 UTC at the latest."
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydcheckfailing

  - name: a target that passes, but is not up yet, keeps the time at which it began to fail
    interval: 1m
    input_series:
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", reason="status"}'
        values: 1x2 stale
      - series: 'canaryd_target_down{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart"}'
        values: 1x9
    promql_expr_test:
      - expr: sum(canaryd:check_failing_since:timestamp_seconds)
        eval_time: 9m
        exp_samples:
          - {labels: '{}', value: 0}

  - name: one cluster does not hide another
    interval: 1m
    input_series:
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", cluster="eu"}'
        values: 0x5
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", cluster="eu"}'
        values: 1x5
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", cluster="us"}'
        values: 0x5
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", cluster="us"}'
        values: 1x5
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", cluster="asia"}'
        values: 1x5
      - series: 'canaryd_canary_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", cluster="asia"}'
        values: 1x5
    alert_rule_test:
      - eval_time: 3m
        alertname: CanarydCheckFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: cart, reason: status, severity: critical, cluster: eu}
            exp_annotations:
              summary: "cart is failing: status 503 (shop/web, step get)"
              description: "It has been down since 1970-01-01 00:00:00 +0000 UTC at the latest."
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydcheckfailing
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: cart, reason: status, severity: critical, cluster: us}
            exp_annotations:
              summary: "cart is failing: status 503 (shop/web, step get)"
              description: "It has been down since 1970-01-01 00:00:00 +0000 UTC at the latest."
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydcheckfailing

  - name: a degraded target warns, and has its two minutes when it goes down
    interval: 1m
    input_series:
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="warning", incident_cause="target", incident_subject="cart", reason="slow"}'
        values: 0x9 stale
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="warning", incident_cause="target", incident_subject="cart", reason="slow", incident_state="degraded", incident_message="took 2s", incident_url="http://canaryd.test/?incident=1"}'
        values: 1x9 stale
      - series: 'canaryd_target_degraded{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart"}'
        values: 1x9 stale
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status"}'
        values: _x10 0x5
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1"}'
        values: _x10 1x5
    alert_rule_test:
      - {eval_time: 4m, alertname: CanarydCheckDegraded}
      - eval_time: 5m
        alertname: CanarydCheckDegraded
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: cart, severity: warning}
            exp_annotations:
              summary: "cart is degraded: took 2s (shop/web, step get)"
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydcheckdegraded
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
      - {eval_time: 13m, alertname: CanarydCheckDegraded}

  - name: a failure within minPassing only warns, until minPassing is lost
    interval: 1m
    input_series:
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="warning", incident_cause="target", incident_subject="cart", reason="status"}'
        values: 0x17 stale
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="warning", incident_cause="target", incident_subject="cart", reason="status", incident_state="tolerated", incident_message="status 503", incident_url="http://canaryd.test/?incident=1"}'
        values: 1x17 stale
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status"}'
        values: _x18 0x3
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1"}'
        values: _x18 1x3
      - series: 'canaryd_target_down{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart"}'
        values: 1x21
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 1x17 0x3
      - series: 'canaryd_canary_success{job="canaryd", instance="a", canary_namespace="shop", canary="web"}'
        values: 0x21
    alert_rule_test:
      - {eval_time: 14m, alertname: CanarydFailureTolerated}
      - {eval_time: 16m, alertname: CanarydCheckFailing}
      - {eval_time: 16m, alertname: CanarydCanaryFailing}
      - eval_time: 16m
        alertname: CanarydFailureTolerated
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: cart, reason: status, severity: warning}
            exp_annotations:
              summary: "cart is failing within minPassing: status 503 (shop/web, step get)"
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydfailuretolerated
      - eval_time: 18m
        alertname: CanarydCheckFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: cart, reason: status, severity: critical}
            exp_annotations:
              summary: "cart is failing: status 503 (shop/web, step get)"
              description: "It has been down since 1970-01-01 00:00:00 +0000 UTC at the latest."
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydcheckfailing

  - name: a Canary whose failing targets never last alerts as a whole, in that cluster
    interval: 1m
    input_series:
      - series: 'canaryd_step_critical_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", cluster="eu"}'
        values: 1x15
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", cluster="eu"}'
        values: 0x15
      - series: 'canaryd_canary_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", cluster="eu"}'
        values: 0x15
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", cluster="us"}'
        values: 1x15
      - series: 'canaryd_canary_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", cluster="us"}'
        values: 1x15
    alert_rule_test:
      - {eval_time: 9m, alertname: CanarydCanaryFailing}
      - eval_time: 11m
        alertname: CanarydCanaryFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, cluster: eu, severity: critical}
            exp_annotations:
              summary: "shop/web keeps failing, each time at other targets"
              runbook_url: docs/alerts.md#canarydcanaryfailing

  - name: so does one whose targets are replaced before their threshold
    interval: 1m
    input_series:
      - series: 'canaryd_step_target_states{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", state="unknown"}'
        values: 1x15
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", reason="status"}'
        values: 1x15
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 0x15
      - series: 'canaryd_canary_success{job="canaryd", instance="a", canary_namespace="shop", canary="web"}'
        values: 0x15
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="CanarydCanaryFailing", alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - {labels: '{severity="critical"}', value: 1}

  - name: but not if their step only warns
    interval: 1m
    input_series:
      - series: 'canaryd_step_target_states{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", state="unknown"}'
        values: 1x15
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="warning", reason="status"}'
        values: 1x15
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 0x15
      - series: 'canaryd_canary_success{job="canaryd", instance="a", canary_namespace="shop", canary="web"}'
        values: 0x15
    alert_rule_test:
      - {eval_time: 15m, alertname: CanarydCanaryFailing}

  - name: nor if their owner has silenced them
    interval: 1m
    input_series:
      - series: 'canaryd_step_target_states{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", state="unknown"}'
        values: 1x15
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", reason="status"}'
        values: 1x15
      - series: 'canaryd_target_silenced{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart"}'
        values: 1x15
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 0x15
      - series: 'canaryd_canary_success{job="canaryd", instance="a", canary_namespace="shop", canary="web"}'
        values: 0x15
    alert_rule_test:
      - {eval_time: 15m, alertname: CanarydCanaryFailing}

  - name: targets that fail by turns under their threshold raise nothing
    interval: 1m
    input_series:
      - series: 'canaryd_step_target_states{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", state="up"}'
        values: 3x15
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", reason="status"}'
        values: 1x15
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 0x15
      - series: 'canaryd_canary_success{job="canaryd", instance="a", canary_namespace="shop", canary="web"}'
        values: 0x15
    promql_expr_test:
      - expr: last_over_time(ALERTS{canary="web", alertstate="firing"}[15m])
        eval_time: 15m

  - name: a flood is named by its commonest reason
    interval: 1m
    input_series:
      - series: 'canaryd_step_results{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", reason="timeout"}'
        values: 900x7
      - series: 'canaryd_step_results{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", reason="connect"}'
        values: 100x2 101x4
      - series: 'canaryd_step_results{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 5000x7
      - series: 'canaryd_step_critical_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http"}'
        values: 1000x2 1001x4
    alert_rule_test:
      - {eval_time: 4m, alertname: CanarydManyChecksFailing}
      - eval_time: 6m
        alertname: CanarydManyChecksFailing
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, reason: timeout, severity: critical}
            exp_annotations:
              summary: "900 targets are failing: timeout (shop/web, step get)"
              description: "Only the 1,000 that have failed longest have alerts of their own."
              runbook_url: docs/alerts.md#canarydmanychecksfailing
