rule_files: [../canary-checker.yaml]
evaluation_interval: 1m
tests:
  - name: canary_check is 0 while passing and 1 while failing
    interval: 1m
    input_series:
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="https://shop.test/"}'
        values: 1 0 stale
    promql_expr_test:
      - expr: canary_check
        eval_time: 0m
        exp_samples:
          - labels: 'canary_check{job="canaryd", canary_namespace="shop", canary_name="web", step="get", type="http", name="https://shop.test/"}'
            value: 0
      - expr: canary_check
        eval_time: 1m
        exp_samples:
          - labels: 'canary_check{job="canaryd", canary_namespace="shop", canary_name="web", step="get", type="http", name="https://shop.test/"}'
            value: 1
      - expr: canary_check
        eval_time: 2m
        exp_samples: []

  - name: the counters
    interval: 1m
    input_series:
      - series: 'canaryd_check_runs_total{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="https://shop.test/"}'
        values: 10
      - series: 'canaryd_check_failures_total{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="https://shop.test/"}'
        values: 3
    promql_expr_test:
      - expr: canary_check_count
        eval_time: 0m
        exp_samples:
          - labels: 'canary_check_count{job="canaryd", canary_namespace="shop", canary_name="web", step="get", type="http", name="https://shop.test/"}'
            value: 10
      - expr: canary_check_failed_count
        eval_time: 0m
        exp_samples:
          - labels: 'canary_check_failed_count{job="canaryd", canary_namespace="shop", canary_name="web", step="get", type="http", name="https://shop.test/"}'
            value: 3
      - expr: canary_check_success_count
        eval_time: 0m
        exp_samples:
          - labels: 'canary_check_success_count{job="canaryd", canary_namespace="shop", canary_name="web", step="get", type="http", name="https://shop.test/"}'
            value: 7

  - name: expiry is in days, and for http alone
    interval: 1m
    input_series:
      - series: 'canaryd_certificate_not_after_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="https://shop.test/"}'
        values: 864000
      - series: 'canaryd_certificate_not_after_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="tls", target="db:5432"}'
        values: 864000
    promql_expr_test:
      - expr: canary_check_http_ssl_expiry
        eval_time: 0m
        exp_samples:
          - labels: 'canary_check_http_ssl_expiry{job="canaryd", canary_namespace="shop", canary_name="web", step="get", type="http", name="https://shop.test/"}'
            value: 10
