# Prometheus rules for canaryd. docs/alerts.md says what to do about each alert.
#
# They take one `job` for each shard, whose replicas differ in `instance` and `pod` alone. Those two
# labels are dropped, so that a new leader's alerts are the same alerts; `keep_firing_for` spans the
# scrape that a takeover can miss.
groups:
  - name: canaryd-checks
    interval: 30s
    rules:
      # This stands in for `for`, which would start again whenever `reason` changed, and so never
      # fire for a target that is refused and times out by turns. It forgives a break of a minute.
      - record: canaryd:check_failing_since:timestamp_seconds
        expr: |
          (
            last_over_time(canaryd:check_failing_since:timestamp_seconds[100s])
            and group without (instance, pod, reason) (canaryd_check_failure)
          )
          or group without (instance, pod, reason) (canaryd_check_failure) * time()

      # Failures of two minutes that neither minPassing nor failureThreshold allows for.
      - record: canaryd:check_alerting_since:timestamp_seconds
        expr: |
          group without (instance, pod) (canaryd_check_failure)
          * ignoring (reason) group_left ()
            (canaryd:check_failing_since:timestamp_seconds <= time() - 120)
          unless on (job, canary_namespace, canary, step)
            min without (instance, pod) (canaryd_step_success) == 1
          unless on (job, canary_namespace, canary)
            min without (instance, pod) (canaryd_canary_success) == 1

      - alert: CanarydCheckFailing
        expr: |
          bottomk by (job, canary_namespace, canary, step)
            (1000, canaryd:check_alerting_since:timestamp_seconds)
        keep_firing_for: 1m
        labels:
          severity: '{{ or $labels.severity "critical" }}'
        annotations:
          summary: >-
            {{ $labels.target }} is failing: {{ $labels.reason }}
            ({{ $labels.canary_namespace }}/{{ $labels.canary }}, step {{ $labels.step }})
          description: It began at {{ humanizeTimestamp $value }}. The status page has the message.

  # With 100,000 failures the group above is slow. This one reads them once, and does not wait for it.
  - name: canaryd-floods
    interval: 30s
    rules:
      - record: canaryd:checks_failing:count
        expr: |
          max without (instance) (
            count by (job, instance, canary_namespace, canary, step, reason) (canaryd_check_failure)
          )

      - alert: CanarydManyChecksFailing
        expr: |
          topk by (job, canary_namespace, canary, step) (1, canaryd:checks_failing:count)
          and ignoring (reason) sum without (reason) (canaryd:checks_failing:count) > 1000
          and ignoring (reason) sum without (reason) (canaryd:checks_failing:count offset 2m) > 1000
          unless on (job, canary_namespace, canary, step)
            min without (instance, pod) (canaryd_step_success) == 1
          unless on (job, canary_namespace, canary)
            min without (instance, pod) (canaryd_canary_success) == 1
        keep_firing_for: 1m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ printf "%.0f" $value }} targets are failing: {{ $labels.reason }}
            ({{ $labels.canary_namespace }}/{{ $labels.canary }}, step {{ $labels.step }})
          description: Only the 1,000 that have failed longest have alerts of their own.

  - name: canaryd-lasting-failures
    interval: 1m
    rules:
      - alert: CanarydFailureTolerated
        expr: |
          bottomk by (job, canary_namespace, canary, step) (1000,
            group without (instance, pod) (canaryd_check_failure)
            * ignoring (reason) group_left ()
              (canaryd:check_failing_since:timestamp_seconds <= time() - 900)
            and on (job, canary_namespace, canary, step)
              min without (instance, pod) (canaryd_step_success) == 1
          )
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.target }} is failing within minPassing: {{ $labels.reason }}
            ({{ $labels.canary_namespace }}/{{ $labels.canary }}, step {{ $labels.step }})

      - alert: CanarydCanaryFailing
        expr: |
          min without (instance, pod) (canaryd_canary_success) == 0
          and on (job, canary_namespace, canary) min without (instance, pod) (canaryd_step_success) == 0
          unless on (job, canary_namespace, canary) canaryd:check_alerting_since:timestamp_seconds
        for: 10m
        keep_firing_for: 2m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.canary_namespace }}/{{ $labels.canary }} keeps failing, each time at other targets

  - name: canaryd-certificates
    interval: 1m
    rules:
      - record: canaryd:certificate_expiring:timestamp_seconds
        expr: |
          min without (instance, pod) (
            canaryd_certificate_chain_not_after_timestamp_seconds{short_lived!="true"} < time() + 14 * 86400
          )

      - alert: CanarydCertificateExpiring
        expr: |
          bottomk by (job, canary_namespace, canary, step)
            (1000, canaryd:certificate_expiring:timestamp_seconds)
        for: 15m
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            The certificate of {{ $labels.target }} is valid only until {{ humanizeTimestamp $value }}
            ({{ $labels.canary_namespace }}/{{ $labels.canary }}, step {{ $labels.step }})

      - alert: CanarydCertificateAboutToExpire
        expr: |
          bottomk by (job, canary_namespace, canary, step)
            (1000, canaryd:certificate_expiring:timestamp_seconds < time() + 3 * 86400)
        for: 5m
        keep_firing_for: 2m
        labels:
          severity: critical
        annotations:
          summary: >-
            The certificate of {{ $labels.target }} is valid only until {{ humanizeTimestamp $value }}
            ({{ $labels.canary_namespace }}/{{ $labels.canary }}, step {{ $labels.step }})

  - name: canaryd-lookups
    interval: 1m
    rules:
      - alert: CanarydLookupStale
        expr: max without (instance, pod) (canaryd_step_stale) == 1
        for: 10m
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            Step {{ $labels.step }} of {{ $labels.canary_namespace }}/{{ $labels.canary }} gets no answer
            from its source, and goes on with an old one

      # Lookups that passed: one that failed has its own alert, and may have found nothing.
      - record: canaryd:lookup_targets:count
        expr: |
          max without (instance, pod) (canaryd_step_targets and canaryd_step_success == 1)
          and on (job, canary_namespace, canary, step)
            canaryd_check_success{type=~"dns|kubernetesResource|release|secret"}

      - alert: CanarydLookupShrank
        expr: |
          canaryd:lookup_targets:count
          < (quantile_over_time(0.5, canaryd:lookup_targets:count[2h]) >= 4) / 2
        for: 5m
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            Step {{ $labels.step }} of {{ $labels.canary_namespace }}/{{ $labels.canary }} finds
            {{ printf "%.0f" $value }}, under half as many as usual

  - name: canaryd-specs
    interval: 1m
    rules:
      - alert: CanarydCanaryInvalid
        expr: max without (instance, pod) (canaryd_canary_invalid) == 1
        for: 5m
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: The spec of {{ $labels.canary_namespace }}/{{ $labels.canary }} does not load

      - alert: CanarydOutputRefused
        expr: max without (instance, pod) (canaryd_canary_output_refused) == 1
        for: 5m
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: A ConfigMap of {{ $labels.canary_namespace }}/{{ $labels.canary }} cannot be written

      - alert: CanarydReloadFailed
        expr: min without (instance, pod) (canaryd_config_last_reload_successful) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A file of {{ $labels.job }} does not load, so edits to it have no effect

      - alert: CanarydPresetUnresolved
        expr: min without (instance, pod) (canaryd_preset_resolved) == 0
        for: 10m
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: The preset {{ $labels.preset_namespace }}/{{ $labels.preset }} cannot make its Plugins

      - alert: CanarydPluginUnresolved
        expr: min without (instance, pod) (canaryd_plugin_resolved) == 0
        for: 10m
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: An option of the Plugin {{ $labels.plugin_namespace }}/{{ $labels.plugin }} does not resolve

  - name: canaryd-daemon
    interval: 30s
    rules:
      - alert: CanarydCanaryLate
        expr: time() - max without (instance, pod) (canaryd_canary_next_run_timestamp_seconds) > 300
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.canary_namespace }}/{{ $labels.canary }} was due {{ humanizeDuration $value }} ago,
            so its results are out of date

      - alert: CanarydCanaryMissingRuns
        expr: sum without (instance, pod) (increase(canaryd_canary_missed_runs_total[30m])) > 2.5
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.canary_namespace }}/{{ $labels.canary }} misses runs: they take longer than its schedule allows

      - alert: CanarydNoLeader
        expr: max without (instance, pod) (canaryd_leader) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No replica of {{ $labels.job }} leads, so none of its Canaries runs

      # A job is canaryd's if it is named so, answered as canaryd in the last day, or is declared.
      - record: canaryd:job:info
        expr: |
          group by (job) (
            up{job=~".*canaryd.*"} or last_over_time(canaryd_build_info[1d]) or canaryd:job:expected
          )

      - alert: CanarydDown
        expr: |
          canaryd:job:info unless on (job) canaryd_build_info
          or absent(canaryd:job:info)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Prometheus reaches no replica of {{ or $labels.job "canaryd" }}, so its other alerts cannot fire

      - alert: CanarydReplicaDown
        expr: up == 0 and on (job) canaryd_build_info
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Prometheus cannot reach the replica {{ or $labels.pod $labels.instance }} of {{ $labels.job }}
