rule_files: [../availability.yaml]
evaluation_interval: 1m
tests:
  - name: availability is the share of targets that pass, however many replicas say so
    interval: 1m
    input_series:
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="a"}'
        values: 1x5
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="b"}'
        values: 0x5
      - series: 'canaryd_check_success{job="canaryd", instance="b", canary_namespace="shop", canary="web", step="get", type="http", target="a"}'
        values: 1x5
      - series: 'canaryd_check_success{job="canaryd", instance="b", canary_namespace="shop", canary="web", step="get", type="http", target="b"}'
        values: 0x5
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 0x5
    promql_expr_test:
      - expr: canaryd:step_availability:ratio
        eval_time: 5m
        exp_samples:
          - labels: 'canaryd:step_availability:ratio{job="canaryd", canary_namespace="shop", canary="web", step="get"}'
            value: 0.5
      - expr: canaryd:step_availability:ratio_avg1h
        eval_time: 5m
        exp_samples:
          - labels: 'canaryd:step_availability:ratio_avg1h{job="canaryd", canary_namespace="shop", canary="web", step="get"}'
            value: 0.5
      - expr: canaryd:step_availability:ratio_avg1d
        eval_time: 5m
        exp_samples:
          - labels: 'canaryd:step_availability:ratio_avg1d{job="canaryd", canary_namespace="shop", canary="web", step="get"}'
            value: 0.5
      - expr: round(canaryd:step_burn_rate:ratio)
        eval_time: 5m
        exp_samples:
          - labels: '{job="canaryd", canary_namespace="shop", canary="web", step="get"}'
            value: 50

  - name: failures within minPassing spend nothing
    interval: 1m
    input_series:
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="a"}'
        values: 1x60
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="b"}'
        values: 0x60
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 1x60
    alert_rule_test:
      - {eval_time: 60m, alertname: CanarydBudgetBurningFast}
      - {eval_time: 60m, alertname: CanarydBudgetBurningSlowly}
    promql_expr_test:
      - expr: canaryd:step_availability:ratio
        eval_time: 60m
        exp_samples:
          - labels: 'canaryd:step_availability:ratio{job="canaryd", canary_namespace="shop", canary="web", step="get"}'
            value: 1

  - name: an outage burns fast, and the alert ends soon after it
    interval: 1m
    input_series:
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="a"}'
        values: 1x59 0x14 1x20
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
      - {eval_time: 82m, alertname: CanarydBudgetBurningFast}
      - {eval_time: 90m, alertname: CanarydBudgetBurningSlowly}

  - name: a new Canary's first bad minutes are not a bad hour
    interval: 1m
    input_series:
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="a"}'
        values: 0x5
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 0x5
    alert_rule_test:
      - {eval_time: 5m, alertname: CanarydBudgetBurningFast}

  - name: one failed run in ten burns slowly
    interval: 1m
    input_series:
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="a"}'
        values: 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0 1x8 0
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
