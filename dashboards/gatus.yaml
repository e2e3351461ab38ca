# Series under Gatus's names, for rules and dashboards that were written for it. See docs/gatus.md.
groups:
  - name: canaryd-gatus
    interval: 30s
    rules:
      # An endpoint that asks about its domain has two steps, and both must pass.
      - record: gatus_results_endpoint_success
        expr: |
          min without (instance, pod, canary, canary_namespace, step, target, endpoint_type, alerts, description) (
            label_replace(canaryd_check_success{endpoint_type!=""}, "type", "$1", "endpoint_type", "(.*)")
          )

      - record: gatus_results_duration_seconds
        expr: |
          max without (instance, pod, canary, canary_namespace, step, target, endpoint_type, alerts, description) (
            label_replace(canaryd_check_duration_seconds{endpoint_type!="", type!="domain"}, "type", "$1", "endpoint_type", "(.*)")
          )

      # These two are the time that is left.
      - record: gatus_results_certificate_expiration_seconds
        expr: |
          min without (instance, pod, canary, canary_namespace, step, target, endpoint_type, alerts, description) (
            label_replace(canaryd_certificate_not_after_timestamp_seconds{endpoint_type!=""} - time(), "type", "$1", "endpoint_type", "(.*)")
          )

      - record: gatus_results_domain_expiration_seconds
        expr: |
          min without (instance, pod, canary, canary_namespace, step, target, endpoint_type, alerts, description) (
            label_replace(canaryd_domain_expiry_timestamp_seconds{endpoint_type!=""} - time(), "type", "$1", "endpoint_type", "(.*)")
          )
