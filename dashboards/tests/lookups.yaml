rule_files: [../alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a stale answer warns after ten minutes
    interval: 1m
    input_series:
      - series: 'canaryd_step_stale{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 0x4 1x15 0x5
    alert_rule_test:
      - {eval_time: 14m, alertname: CanarydLookupStale}
      - eval_time: 16m
        alertname: CanarydLookupStale
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, severity: warning}
            exp_annotations:
              summary: "Step get of shop/web gets no answer from its source, and goes on with an old one"
              runbook_url: docs/alerts.md#canarydlookupstale
      - {eval_time: 25m, alertname: CanarydLookupStale}

  - name: a lookup that loses most of its targets warns for about an hour
    interval: 1m
    input_series:
      - series: 'canaryd_step_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 40x119 12x80
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 1x200
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="kubernetesResource", target="x"}'
        values: 1x200
    alert_rule_test:
      - {eval_time: 119m, alertname: CanarydLookupShrank}
      - eval_time: 126m
        alertname: CanarydLookupShrank
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, severity: warning}
            exp_annotations:
              summary: "Step get of shop/web finds 12, under half as many as usual"
              runbook_url: docs/alerts.md#canarydlookupshrank
      - {eval_time: 190m, alertname: CanarydLookupShrank}

  - name: the end of a burst is not a loss
    interval: 1m
    input_series:
      - series: 'canaryd_step_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 10x59 100x9 10x20
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 1x200
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="kubernetesResource", target="x"}'
        values: 1x200
    alert_rule_test:
      - {eval_time: 80m, alertname: CanarydLookupShrank}

  - name: a small lookup may shrink
    interval: 1m
    input_series:
      - series: 'canaryd_step_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 3x59 1x20
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 1x200
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="kubernetesResource", target="x"}'
        values: 1x200
    alert_rule_test:
      - {eval_time: 70m, alertname: CanarydLookupShrank}

  - name: a check shrinks with its lookup, and does not alert too
    interval: 1m
    input_series:
      - series: 'canaryd_step_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 40x59 12x20
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 1x200
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="x"}'
        values: 1x200
    alert_rule_test:
      - {eval_time: 70m, alertname: CanarydLookupShrank}

  - name: a lookup that fails has not shrunk
    interval: 1m
    input_series:
      - series: 'canaryd_step_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 40x59 0x20
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get"}'
        values: 1x59 0x20
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="kubernetesResource", target="x"}'
        values: 1x59 0x20
    alert_rule_test:
      - {eval_time: 70m, alertname: CanarydLookupShrank}
