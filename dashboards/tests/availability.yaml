rule_files: [../availability.yaml]
evaluation_interval: 1m
tests:
  - name: availability is the share of targets that pass, however many replicas say so
    interval: 1m
    input_series:
      - series: 'canaryd_step_results{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 2x5
      - series: 'canaryd_step_results{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", reason="status"}'
        values: 1x5
      - series: 'canaryd_step_results{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", reason="dns"}'
        values: 1x5
      - series: 'canaryd_step_results{job="canaryd", instance="b", canary_namespace="shop", canary="web", step="get"}'
        values: 2x5
      - series: 'canaryd_step_results{job="canaryd", instance="b", canary_namespace="shop", canary="web", step="get", reason="status"}'
        values: 2x5
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 0x5
    promql_expr_test:
      - expr: canaryd:step_availability:ratio
        eval_time: 5m
        exp_samples:
          - {labels: 'canaryd:step_availability:ratio{job="canaryd", canary_namespace="shop", canary="web", step="get"}', value: 0.5}
      - expr: canaryd:step_availability:ratio_avg1h
        eval_time: 5m
        exp_samples:
          - {labels: 'canaryd:step_availability:ratio_avg1h{job="canaryd", canary_namespace="shop", canary="web", step="get"}', value: 0.5}
      - expr: canaryd:step_availability:ratio_avg1d
        eval_time: 5m
        exp_samples:
          - {labels: 'canaryd:step_availability:ratio_avg1d{job="canaryd", canary_namespace="shop", canary="web", step="get"}', value: 0.5}
      - expr: round(canaryd:step_burn_rate:ratio)
        eval_time: 5m
        exp_samples:
          - {labels: '{job="canaryd", canary_namespace="shop", canary="web", step="get"}', value: 50}

  - name: failures within minPassing spend nothing
    interval: 1m
    input_series:
      - series: 'canaryd_step_results{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 1x60
      - series: 'canaryd_step_results{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", reason="status"}'
        values: 1x60
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 1x60
    alert_rule_test:
      - {eval_time: 60m, alertname: CanarydBudgetBurningFast}
      - {eval_time: 60m, alertname: CanarydBudgetBurningSlowly}
    promql_expr_test:
      - expr: canaryd:step_availability:ratio
        eval_time: 60m
        exp_samples:
          - {labels: 'canaryd:step_availability:ratio{job="canaryd", canary_namespace="shop", canary="web", step="get"}', value: 1}

  - name: an outage burns fast, and the alert ends with it
    interval: 1m
    input_series:
      - series: 'canaryd_step_results{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 1x59 stale _x14 1x20
      - series: 'canaryd_step_results{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", reason="status"}'
        values: _x60 1x14 stale
      - series: 'canaryd_step_critical_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http"}'
        values: _x60 1x14 stale
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 1x59 0x14 1x20
    alert_rule_test:
      - {eval_time: 66m, alertname: CanarydBudgetBurningFast}
      - eval_time: 72m
        alertname: CanarydBudgetBurningFast
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, severity: critical}
            exp_annotations:
              summary: "Step get of shop/web spent over 2% of its 30-day error budget in an hour"
              runbook_url: docs/alerts.md#canarydbudgetburningfast
      - {eval_time: 75m, alertname: CanarydBudgetBurningFast}
      - {eval_time: 78m, alertname: CanarydBudgetBurningFast}
      - {eval_time: 90m, alertname: CanarydBudgetBurningSlowly}

  - name: a target that flaps burns fast too
    interval: 1m
    input_series:
      - series: 'canaryd_step_results{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale
      - series: 'canaryd_step_results{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", reason="status"}'
        values: _ 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale
      - series: 'canaryd_step_critical_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http"}'
        values: _ 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0
    alert_rule_test:
      - eval_time: 24m
        alertname: CanarydBudgetBurningFast
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, severity: critical}
            exp_annotations:
              summary: "Step get of shop/web spent over 2% of its 30-day error budget in an hour"
              runbook_url: docs/alerts.md#canarydbudgetburningfast
      - eval_time: 25m
        alertname: CanarydBudgetBurningFast
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, severity: critical}
            exp_annotations:
              summary: "Step get of shop/web spent over 2% of its 30-day error budget in an hour"
              runbook_url: docs/alerts.md#canarydbudgetburningfast

  - name: a new Canary's first bad minutes are not a bad hour
    interval: 1m
    input_series:
      - series: 'canaryd_step_results{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", reason="status"}'
        values: 1x5
      - series: 'canaryd_step_critical_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http"}'
        values: 1x5
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 0x5
    alert_rule_test:
      - {eval_time: 5m, alertname: CanarydBudgetBurningFast}

  - name: a healthy cluster does not hide a failing one
    interval: 1m
    input_series:
      - series: 'canaryd_step_results{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", cluster="us"}'
        values: 1x15
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", cluster="us"}'
        values: 1x15
      - series: 'canaryd_step_results{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", cluster="eu", reason="status"}'
        values: 1x15
      - series: 'canaryd_step_critical_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", cluster="eu", type="http"}'
        values: 1x15
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", cluster="eu"}'
        values: 0x15
    alert_rule_test:
      - eval_time: 15m
        alertname: CanarydBudgetBurningFast
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, severity: critical, cluster: eu}
            exp_annotations:
              summary: "Step get of shop/web spent over 2% of its 30-day error budget in an hour"
              runbook_url: docs/alerts.md#canarydbudgetburningfast
    promql_expr_test:
      - expr: canaryd:step_availability:ratio
        eval_time: 15m
        exp_samples:
          - {labels: 'canaryd:step_availability:ratio{job="canaryd", canary_namespace="shop", canary="web", step="get", cluster="us"}', value: 1}
          - {labels: 'canaryd:step_availability:ratio{job="canaryd", canary_namespace="shop", canary="web", step="get", cluster="eu"}', value: 0}

  - name: failures that may not page, by their severity or their threshold, only warn
    interval: 1m
    input_series:
      - series: 'canaryd_step_results{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", reason="status"}'
        values: 1x60
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 0x60
    alert_rule_test:
      - eval_time: 60m
        alertname: CanarydBudgetBurningSlowly
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, severity: warning}
            exp_annotations:
              summary: "Step get of shop/web spent over 5% of its 30-day error budget in six hours"
              runbook_url: docs/alerts.md#canarydbudgetburningslowly
    promql_expr_test:
      - expr: last_over_time(ALERTS{severity="critical", alertstate="firing"}[60m])
        eval_time: 60m

  - name: a shared incident spends the budget, and raises no burn alert during it or after
    interval: 1m
    input_series:
      - series: 'canaryd_step_results{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", reason="connect"}'
        values: 300x59 stale
      - series: 'canaryd_step_results{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: _x60 300x30
      - series: 'canaryd_step_shared_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http"}'
        values: _x2 300x57 stale
      - series: 'canaryd_step_critical_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http"}'
        values: 300x1 stale
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 0x59 1x30
    promql_expr_test:
      - expr: canaryd:step_availability:ratio
        eval_time: 30m
        exp_samples:
          - {labels: 'canaryd:step_availability:ratio{job="canaryd", canary_namespace="shop", canary="web", step="get"}', value: 0}
      - expr: last_over_time(ALERTS{canary="web", alertstate="firing"}[90m])
        eval_time: 90m

  - name: nor do silenced failures, alone or beside a shared incident
    interval: 1m
    input_series:
      - series: 'canaryd_step_results{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", reason="connect"}'
        values: 10x90
      - series: 'canaryd_step_silenced_failures{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 10x29 4x60
      - series: 'canaryd_step_shared_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http"}'
        values: _x30 6x60
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 0x90
    promql_expr_test:
      - expr: last_over_time(ALERTS{canary="web"}[90m])
        eval_time: 90m

  - name: one failed run in ten burns slowly
    interval: 1m
    input_series:
      - series: 'canaryd_step_results{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale
      - series: 'canaryd_step_results{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", reason="status"}'
        values: stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1
      - series: 'canaryd_step_critical_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http"}'
        values: stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1 stale _x8 1
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0
    alert_rule_test:
      - {eval_time: 200m, alertname: CanarydBudgetBurningSlowly}
      - {eval_time: 270m, alertname: CanarydBudgetBurningFast}
      - eval_time: 270m
        alertname: CanarydBudgetBurningSlowly
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, severity: warning}
            exp_annotations:
              summary: "Step get of shop/web spent over 5% of its 30-day error budget in six hours"
              runbook_url: docs/alerts.md#canarydbudgetburningslowly
