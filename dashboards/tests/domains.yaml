rule_files: [../alerts.yaml]
evaluation_interval: 1m
tests:
  - name: 31 days left is enough
    interval: 1m
    input_series:
      - series: 'canaryd_domain_expiry_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="domains", step="registered", type="domain", target="shop.test"}'
        values: 2678400x20
    alert_rule_test:
      - {eval_time: 20m, alertname: CanarydDomainExpiring}
      - {eval_time: 20m, alertname: CanarydDomainAboutToExpire}

  - name: 29 days left warns, once for all replicas, until it is renewed
    interval: 1m
    input_series:
      - series: 'canaryd_domain_expiry_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="domains", step="registered", type="domain", target="shop.test"}'
        values: 2505600x20 34041600x10
      - series: 'canaryd_domain_expiry_timestamp_seconds{job="canaryd", instance="b", canary_namespace="shop", canary="domains", step="registered", type="domain", target="shop.test"}'
        values: 2505600x20 stale
    alert_rule_test:
      - eval_time: 20m
        alertname: CanarydDomainExpiring
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: domains, step: registered, type: domain, target: shop.test, severity: warning}
            exp_annotations:
              summary: "The domain shop.test is registered only until 1970-01-30 00:00:00 +0000 UTC (shop/domains, step registered)"
              runbook_url: docs/alerts.md#canaryddomainexpiring
      - {eval_time: 20m, alertname: CanarydDomainAboutToExpire}
      - {eval_time: 25m, alertname: CanarydDomainExpiring}

  - name: 6 days left is critical, unless its check fails for that already
    interval: 1m
    input_series:
      - series: 'canaryd_domain_expiry_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="domains", step="registered", type="domain", target="shop.test"}'
        values: 518400x10
      - series: 'canaryd_domain_expiry_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="domains", step="registered", type="domain", target="blog.test"}'
        values: 518400x10
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="domains", step="registered", type="domain", target="blog.test", reason="expiry"}'
        values: 1x10
    alert_rule_test:
      - eval_time: 6m
        alertname: CanarydDomainAboutToExpire
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: domains, step: registered, type: domain, target: shop.test, severity: critical}
            exp_annotations:
              summary: "The domain shop.test is registered only until 1970-01-07 00:00:00 +0000 UTC (shop/domains, step registered)"
              runbook_url: docs/alerts.md#canaryddomainabouttoexpire
