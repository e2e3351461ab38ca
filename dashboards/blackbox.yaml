# Series under blackbox_exporter's names, for rules and dashboards that were written for it. They are
# made of the steps that have the label probe_job, which becomes job. See docs/blackbox.md.
groups:
  - name: canaryd-blackbox
    interval: 30s
    rules:
      - record: probe_success
        expr: |
          label_replace(label_replace(min without (instance, pod, job, type) (
            canaryd_check_success{probe_job!=""}
          ), "instance", "$1", "target", "(?s)(.*)"), "job", "$1", "probe_job", "(.+)")

      - record: probe_duration_seconds
        expr: |
          label_replace(label_replace(max without (instance, pod, job, type) (
            canaryd_check_duration_seconds{probe_job!=""}
          ), "instance", "$1", "target", "(?s)(.*)"), "job", "$1", "probe_job", "(.+)")

      - record: probe_ssl_earliest_cert_expiry
        expr: |
          label_replace(label_replace(min without (instance, pod, job, type) (
            canaryd_certificate_chain_not_after_timestamp_seconds{probe_job!=""}
          ), "instance", "$1", "target", "(?s)(.*)"), "job", "$1", "probe_job", "(.+)")

      - record: probe_http_ssl
        expr: |
          label_replace(label_replace(max without (instance, pod, job, type) (
            sgn(canaryd_certificate_not_after_timestamp_seconds{probe_job!="", type="http"})
              or 0 * canaryd_check_success{probe_job!="", type="http"}
          ), "instance", "$1", "target", "(?s)(.*)"), "job", "$1", "probe_job", "(.+)")

      # This one and those below need the step's detailedMetrics.
      - record: probe_http_status_code
        expr: |
          label_replace(label_replace(max without (instance, pod, job, type) (
            canaryd_check_http_status_code{probe_job!=""}
          ), "instance", "$1", "target", "(?s)(.*)"), "job", "$1", "probe_job", "(.+)")

      - record: probe_dns_lookup_time_seconds
        expr: |
          label_replace(label_replace(max without (instance, pod, job, type) (
            sum without (phase) (canaryd_check_phase_seconds{probe_job!="", phase="resolve"})
          ), "instance", "$1", "target", "(?s)(.*)"), "job", "$1", "probe_job", "(.+)")

      - record: probe_http_duration_seconds
        expr: |
          label_replace(label_replace(max without (instance, pod, job, type) (
            label_replace(canaryd_check_phase_seconds{probe_job!="", type="http"}, "phase", "processing", "phase", "wait")
          ), "instance", "$1", "target", "(?s)(.*)"), "job", "$1", "probe_job", "(.+)")

      - record: probe_icmp_duration_seconds
        expr: |
          label_replace(label_replace(max without (instance, pod, job, type) (
            label_replace(canaryd_check_phase_seconds{probe_job!="", type="icmp", phase=~"resolve|wait"}, "phase", "rtt", "phase", "wait")
          ), "instance", "$1", "target", "(?s)(.*)"), "job", "$1", "probe_job", "(.+)")
