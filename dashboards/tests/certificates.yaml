rule_files: [../alerts.yaml]
evaluation_interval: 1m
tests:
  - name: 15 days left is enough
    interval: 1m
    input_series:
      - series: 'canaryd_certificate_expiring_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", certificate_subject="*.shop.test", certificate_fingerprint="ab12"}'
        values: 1296000x20
    alert_rule_test:
      - {eval_time: 20m, alertname: CanarydCertificateExpiring}
      - {eval_time: 20m, alertname: CanarydCertificateAboutToExpire}

  - name: 13 days left warns, until it is renewed
    interval: 1m
    input_series:
      - series: 'canaryd_certificate_expiring_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", certificate_subject="*.shop.test", certificate_fingerprint="ab12"}'
        values: 1123200x20 stale
    alert_rule_test:
      - {eval_time: 14m, alertname: CanarydCertificateExpiring}
      - eval_time: 20m
        alertname: CanarydCertificateExpiring
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: cart, severity: warning}
            exp_annotations:
              summary: "The certificate of cart is valid only until 1970-01-14 00:00:00 +0000 UTC (shop/web, step get)"
              runbook_url: docs/alerts.md#canarydcertificateexpiring
      - {eval_time: 20m, alertname: CanarydCertificateAboutToExpire}
      - {eval_time: 25m, alertname: CanarydCertificateExpiring}

  - name: 2 days left is critical, once for all replicas
    interval: 1m
    input_series:
      - series: 'canaryd_certificate_expiring_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", certificate_subject="*.shop.test", certificate_fingerprint="ab12"}'
        values: 172800x10
      - series: 'canaryd_certificate_expiring_timestamp_seconds{job="canaryd", instance="b", canary_namespace="shop", canary="web", step="get", type="http", target="cart", certificate_subject="*.shop.test", certificate_fingerprint="cd34"}'
        values: 172800x10
    alert_rule_test:
      - eval_time: 6m
        alertname: CanarydCertificateAboutToExpire
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: cart, severity: critical}
            exp_annotations:
              summary: "The certificate of cart is valid only until 1970-01-03 00:00:00 +0000 UTC (shop/web, step get)"
              runbook_url: docs/alerts.md#canarydcertificateabouttoexpire

  - name: an expired certificate goes on alerting
    interval: 1m
    input_series:
      - series: 'canaryd_certificate_expiring_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", certificate_subject="*.shop.test", certificate_fingerprint="ab12"}'
        values: 0x10
    alert_rule_test:
      - eval_time: 6m
        alertname: CanarydCertificateAboutToExpire
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: cart, severity: critical}
            exp_annotations:
              summary: "The certificate of cart is valid only until 1970-01-01 00:00:00 +0000 UTC (shop/web, step get)"
              runbook_url: docs/alerts.md#canarydcertificateabouttoexpire

  - name: a step can say that its certificates are short-lived
    interval: 1m
    input_series:
      - series: 'canaryd_certificate_expiring_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", certificate_subject="*.shop.test", certificate_fingerprint="ab12", short_lived="true"}'
        values: 86400x20
      - series: 'canaryd_certificate_expiring_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", certificate_subject="*.shop.test", certificate_fingerprint="ab12", short_lived="true"}'
        values: 86400x20
    alert_rule_test:
      - {eval_time: 20m, alertname: CanarydCertificateExpiring}
      - {eval_time: 20m, alertname: CanarydCertificateAboutToExpire}

  - name: each certificate that many serve has one alert
    interval: 1m
    input_series:
      - series: 'canaryd_certificate_expiring_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", certificate_subject="*.shop.test", certificate_fingerprint="ab12"}'
        values: 172800x10
      - series: 'canaryd_certificate_expiring_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", certificate_subject="*.shop.test", certificate_fingerprint="cd34"}'
        values: 172800x10
      - series: 'canaryd_certificate_expiring_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", type="http", certificate_subject="*.shop.test", certificate_fingerprint="ef56"}'
        values: 172800x10
    alert_rule_test:
      - eval_time: 6m
        alertname: CanarydCertificateAboutToExpire
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, certificate_subject: "*.shop.test", certificate_fingerprint: ab12, severity: critical}
            exp_annotations:
              summary: "The certificate of *.shop.test is valid only until 1970-01-03 00:00:00 +0000 UTC (shop/web, step get)"
              runbook_url: docs/alerts.md#canarydcertificateabouttoexpire
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, certificate_subject: "*.shop.test", certificate_fingerprint: cd34, severity: critical}
            exp_annotations:
              summary: "The certificate of *.shop.test is valid only until 1970-01-03 00:00:00 +0000 UTC (shop/web, step get)"
              runbook_url: docs/alerts.md#canarydcertificateabouttoexpire
          - exp_labels: {job: canaryd, canary_namespace: shop, type: http, certificate_subject: "*.shop.test", certificate_fingerprint: ef56, severity: critical}
            exp_annotations:
              summary: "The certificate of *.shop.test is valid only until 1970-01-03 00:00:00 +0000 UTC"
              runbook_url: docs/alerts.md#canarydcertificateabouttoexpire

  - name: a critical incident about it is the only page
    interval: 1m
    input_series:
      - series: 'canaryd_certificate_expiring_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", certificate_subject="*.shop.test", certificate_fingerprint="ab12"}'
        values: 172800x10
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="certificate", incident_subject="*.shop.test", reason="certificate"}'
        values: 0x10
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="certificate", incident_subject="*.shop.test", reason="certificate", incident_state="down", incident_message="refused", incident_url="http://canaryd.test/?incident=1", certificate_fingerprint="ab12"}'
        values: 1x10
      - series: 'canaryd_incident_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="certificate", incident_subject="*.shop.test", reason="certificate"}'
        values: 300x10
    alert_rule_test:
      - {eval_time: 10m, alertname: CanarydCertificateAboutToExpire}
      - eval_time: 10m
        alertname: CanarydSharedFailure
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, severity: critical, incident_cause: certificate, incident_subject: "*.shop.test", reason: certificate, certificate_fingerprint: ab12}
            exp_annotations:
              summary: "300 targets are failing together: refused (certificate *.shop.test)"
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydsharedfailure

  - name: so is that of its only target
    interval: 1m
    input_series:
      - series: 'canaryd_certificate_expiring_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", certificate_subject="*.shop.test", certificate_fingerprint="ab12"}'
        values: 172800x10
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="certificate"}'
        values: 0x10
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="certificate", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", certificate_fingerprint="ab12"}'
        values: 1x10
    alert_rule_test:
      - {eval_time: 10m, alertname: CanarydCertificateAboutToExpire}

  - name: another fault, or another namespace's incident, holds nothing back
    interval: 1m
    input_series:
      - series: 'canaryd_certificate_expiring_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", certificate_subject="*.shop.test", certificate_fingerprint="ab12"}'
        values: 172800x10
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status"}'
        values: 0x10
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1"}'
        values: 1x10
      - series: 'canaryd_certificate_expiring_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", certificate_subject="*.shop.test", certificate_fingerprint="cd34"}'
        values: 172800x10
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="tenant", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="certificate"}'
        values: 0x10
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="tenant", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="certificate", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", certificate_fingerprint="cd34"}'
        values: 1x10
    alert_rule_test:
      - eval_time: 6m
        alertname: CanarydCertificateAboutToExpire
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: cart, severity: critical}
            exp_annotations:
              summary: "The certificate of cart is valid only until 1970-01-03 00:00:00 +0000 UTC (shop/web, step get)"
              runbook_url: docs/alerts.md#canarydcertificateabouttoexpire
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, certificate_subject: "*.shop.test", certificate_fingerprint: cd34, severity: critical}
            exp_annotations:
              summary: "The certificate of *.shop.test is valid only until 1970-01-03 00:00:00 +0000 UTC (shop/web, step get)"
              runbook_url: docs/alerts.md#canarydcertificateabouttoexpire

  - name: it is critical even where the step only warns
    interval: 1m
    input_series:
      - series: 'canaryd_certificate_expiring_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", certificate_subject="*.shop.test", certificate_fingerprint="ab12", exported_severity="warning"}'
        values: 172800x10
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="warning", incident_cause="certificate", incident_subject="*.shop.test", reason="certificate", exported_severity="warning"}'
        values: 0x10
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="warning", incident_cause="certificate", incident_subject="*.shop.test", reason="certificate", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", certificate_fingerprint="ab12", exported_severity="warning"}'
        values: 1x10
      - series: 'canaryd_incident_targets{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="warning", incident_cause="certificate", incident_subject="*.shop.test", reason="certificate", exported_severity="warning"}'
        values: 300x10
    alert_rule_test:
      - eval_time: 6m
        alertname: CanarydCertificateAboutToExpire
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, certificate_subject: "*.shop.test", certificate_fingerprint: ab12, severity: critical}
            exp_annotations:
              summary: "The certificate of *.shop.test is valid only until 1970-01-03 00:00:00 +0000 UTC (shop/web, step get)"
              runbook_url: docs/alerts.md#canarydcertificateabouttoexpire
    promql_expr_test:
      - expr: count by (severity) (canaryd:certificate_expiring:timestamp_seconds)
        eval_time: 6m
        exp_samples:
          - {labels: '{severity="warning"}', value: 1}
