# Series under canary-checker's names, for alerts that were written for it. See docs/alerts.md.
groups:
  - name: canaryd-canary-checker
    interval: 30s
    rules:
      # 1 means failing.
      - record: canary_check
        expr: |
          max without (instance, pod, canary, target) (label_replace(label_replace(
            1 - canaryd_check_success,
          "name", "$1", "target", "(?s)(.*)"), "canary_name", "$1", "canary", "(.*)"))

      - record: canary_check_count
        expr: |
          max without (instance, pod, canary, target) (label_replace(label_replace(
            canaryd_check_runs_total,
          "name", "$1", "target", "(?s)(.*)"), "canary_name", "$1", "canary", "(.*)"))

      - record: canary_check_failed_count
        expr: |
          max without (instance, pod, canary, target) (label_replace(label_replace(
            canaryd_check_failures_total,
          "name", "$1", "target", "(?s)(.*)"), "canary_name", "$1", "canary", "(.*)"))

      - record: canary_check_success_count
        expr: canary_check_count - canary_check_failed_count

      # In days.
      - record: canary_check_http_ssl_expiry
        expr: |
          min without (instance, pod, canary, target) (label_replace(label_replace(
            (canaryd_certificate_not_after_timestamp_seconds{type="http"} - time()) / 86400,
          "name", "$1", "target", "(?s)(.*)"), "canary_name", "$1", "canary", "(.*)"))
