rule_files: [../alerts.yaml]
evaluation_interval: 1m
tests:
  - name: 15 days left is enough
    interval: 1m
    input_series:
      - series: 'canaryd_certificate_chain_not_after_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="https://shop.test/"}'
        values: 1296000x20
    alert_rule_test:
      - {eval_time: 20m, alertname: CanarydCertificateExpiring}
      - {eval_time: 20m, alertname: CanarydCertificateAboutToExpire}

  - name: 13 days left warns, until it is renewed
    interval: 1m
    input_series:
      - series: 'canaryd_certificate_chain_not_after_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="https://shop.test/"}'
        values: 1123200x20 7776000x10
    alert_rule_test:
      - {eval_time: 14m, alertname: CanarydCertificateExpiring}
      - eval_time: 20m
        alertname: CanarydCertificateExpiring
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: "https://shop.test/", severity: warning}
            exp_annotations:
              summary: "The certificate of https://shop.test/ is valid only until 1970-01-14 00:00:00 +0000 UTC (shop/web, step get)"
      - {eval_time: 20m, alertname: CanarydCertificateAboutToExpire}
      - {eval_time: 25m, alertname: CanarydCertificateExpiring}

  - name: 2 days left is critical, once for all replicas
    interval: 1m
    input_series:
      - series: 'canaryd_certificate_chain_not_after_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="https://shop.test/"}'
        values: 172800x10
      - series: 'canaryd_certificate_chain_not_after_timestamp_seconds{job="canaryd", instance="b", canary_namespace="shop", canary="web", step="get", type="http", target="https://shop.test/"}'
        values: 172800x10
    alert_rule_test:
      - eval_time: 6m
        alertname: CanarydCertificateAboutToExpire
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: "https://shop.test/", severity: critical}
            exp_annotations:
              summary: "The certificate of https://shop.test/ is valid only until 1970-01-03 00:00:00 +0000 UTC (shop/web, step get)"

  - name: an expired certificate goes on alerting
    interval: 1m
    input_series:
      - series: 'canaryd_certificate_chain_not_after_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="https://shop.test/"}'
        values: 0x10
    alert_rule_test:
      - eval_time: 6m
        alertname: CanarydCertificateAboutToExpire
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: "https://shop.test/", severity: critical}
            exp_annotations:
              summary: "The certificate of https://shop.test/ is valid only until 1970-01-01 00:00:00 +0000 UTC (shop/web, step get)"

  - name: a step can say that its certificates are short-lived
    interval: 1m
    input_series:
      - series: 'canaryd_certificate_chain_not_after_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="https://shop.test/", short_lived="true"}'
        values: 86400x20
    alert_rule_test:
      - {eval_time: 20m, alertname: CanarydCertificateExpiring}
      - {eval_time: 20m, alertname: CanarydCertificateAboutToExpire}
