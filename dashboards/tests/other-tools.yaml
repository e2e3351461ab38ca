rule_files: [../blackbox.yaml, ../gatus.yaml]
evaluation_interval: 30s
tests:
  - name: blackbox_exporter's series have its job and instance, and leave out other steps
    interval: 1m
    input_series:
      - {series: 'canaryd_check_success{job="canaryd", instance="a:9711", canary_namespace="default", canary="web", step="get", type="http", target="https://a.test/", probe_job="sites"}', values: 0x4}
      - {series: 'canaryd_check_success{job="canaryd", canary="other", target="b"}', values: 1x4}
      - {series: 'canaryd_check_duration_seconds{job="canaryd", instance="a:9711", canary_namespace="default", canary="web", step="get", type="http", target="https://a.test/", probe_job="sites"}', values: 2x4}
      - {series: 'canaryd_check_http_status_code{job="canaryd", instance="a:9711", canary_namespace="default", canary="web", step="get", type="http", target="https://a.test/", probe_job="sites"}', values: 503x4}
      - {series: 'canaryd_certificate_not_after_timestamp_seconds{job="canaryd", instance="a:9711", canary_namespace="default", canary="web", step="get", type="http", target="https://a.test/", probe_job="sites"}', values: 9000x4}
      - {series: 'canaryd_certificate_chain_not_after_timestamp_seconds{job="canaryd", instance="a:9711", canary_namespace="default", canary="web", step="get", type="http", target="https://a.test/", probe_job="sites"}', values: 8000x4}
      - {series: 'canaryd_check_phase_seconds{job="canaryd", instance="a:9711", canary_namespace="default", canary="web", step="get", type="http", target="https://a.test/", probe_job="sites", phase="wait"}', values: 3x4}
      - {series: 'canaryd_check_phase_seconds{job="canaryd", instance="a:9711", canary_namespace="default", canary="web", step="get", type="http", target="https://a.test/", probe_job="sites", phase="resolve"}', values: 1x4}
      - {series: 'canaryd_check_phase_seconds{job="canaryd", instance="a:9711", canary_namespace="default", canary="web", step="ping", type="icmp", target="https://a.test/", probe_job="sites", phase="wait"}', values: 4x4}
    promql_expr_test:
      - expr: 'probe_success'
        eval_time: 1m
        exp_samples: [{labels: 'probe_success{canary_namespace="default", canary="web", step="get", target="https://a.test/", probe_job="sites", job="sites", instance="https://a.test/"}', value: 0}]
      - expr: 'probe_duration_seconds'
        eval_time: 1m
        exp_samples: [{labels: 'probe_duration_seconds{canary_namespace="default", canary="web", step="get", target="https://a.test/", probe_job="sites", job="sites", instance="https://a.test/"}', value: 2}]
      - expr: 'probe_http_status_code'
        eval_time: 1m
        exp_samples: [{labels: 'probe_http_status_code{canary_namespace="default", canary="web", step="get", target="https://a.test/", probe_job="sites", job="sites", instance="https://a.test/"}', value: 503}]
      - expr: 'probe_http_ssl'
        eval_time: 1m
        exp_samples: [{labels: 'probe_http_ssl{canary_namespace="default", canary="web", step="get", target="https://a.test/", probe_job="sites", job="sites", instance="https://a.test/"}', value: 1}]
      - expr: 'probe_ssl_earliest_cert_expiry'
        eval_time: 1m
        exp_samples: [{labels: 'probe_ssl_earliest_cert_expiry{canary_namespace="default", canary="web", step="get", target="https://a.test/", probe_job="sites", job="sites", instance="https://a.test/"}', value: 8000}]
      - expr: 'probe_dns_lookup_time_seconds'
        eval_time: 1m
        exp_samples: [{labels: 'probe_dns_lookup_time_seconds{canary_namespace="default", canary="web", step="get", target="https://a.test/", probe_job="sites", job="sites", instance="https://a.test/"}', value: 1}]
      - expr: 'probe_http_duration_seconds{phase!="resolve"}'
        eval_time: 1m
        exp_samples: [{labels: 'probe_http_duration_seconds{canary_namespace="default", canary="web", step="get", target="https://a.test/", probe_job="sites", job="sites", instance="https://a.test/", phase="processing"}', value: 3}]
      - expr: 'probe_icmp_duration_seconds'
        eval_time: 1m
        exp_samples: [{labels: 'probe_icmp_duration_seconds{canary_namespace="default", canary="web", step="ping", target="https://a.test/", probe_job="sites", job="sites", instance="https://a.test/", phase="rtt"}', value: 4}]

  - name: a Gatus endpoint fails if either of its steps does
    interval: 1m
    input_series:
      - {series: 'canaryd_check_success{job="canaryd", instance="a:9711", canary_namespace="default", canary="shop.web", key="shop_web", group="shop", name="web", endpoint_type="HTTP", step="check", type="http", target="https://a.test/"}', values: 1x4}
      - {series: 'canaryd_check_success{job="canaryd", instance="a:9711", canary_namespace="default", canary="shop.web", key="shop_web", group="shop", name="web", endpoint_type="HTTP", step="domain", type="domain", target="a.test"}', values: 0x4}
      - {series: 'canaryd_check_duration_seconds{job="canaryd", instance="a:9711", canary_namespace="default", canary="shop.web", key="shop_web", group="shop", name="web", endpoint_type="HTTP", step="check", type="http"}', values: 2x4}
      - {series: 'canaryd_certificate_not_after_timestamp_seconds{job="canaryd", instance="a:9711", canary_namespace="default", canary="shop.web", key="shop_web", group="shop", name="web", endpoint_type="HTTP", step="check", type="http"}', values: 1060x4}
      - {series: 'canaryd_domain_expiry_timestamp_seconds{job="canaryd", instance="a:9711", canary_namespace="default", canary="shop.web", key="shop_web", group="shop", name="web", endpoint_type="HTTP", step="domain", type="domain"}', values: 2060x4}
    promql_expr_test:
      - expr: 'gatus_results_endpoint_success'
        eval_time: 1m
        exp_samples: [{labels: 'gatus_results_endpoint_success{job="canaryd", key="shop_web", group="shop", name="web", type="HTTP"}', value: 0}]
      - expr: 'gatus_results_duration_seconds'
        eval_time: 1m
        exp_samples: [{labels: 'gatus_results_duration_seconds{job="canaryd", key="shop_web", group="shop", name="web", type="HTTP"}', value: 2}]
      - expr: 'gatus_results_certificate_expiration_seconds'
        eval_time: 1m
        exp_samples: [{labels: 'gatus_results_certificate_expiration_seconds{job="canaryd", key="shop_web", group="shop", name="web", type="HTTP"}', value: 1000}]
      - expr: 'gatus_results_domain_expiration_seconds'
        eval_time: 1m
        exp_samples: [{labels: 'gatus_results_domain_expiration_seconds{job="canaryd", key="shop_web", group="shop", name="web", type="HTTP"}', value: 2000}]
