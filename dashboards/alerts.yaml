# Prometheus rules for canaryd. docs/alerts.md says what to do about each alert.
#
# They take one `job` for each shard, whose replicas differ in `instance` and `pod` alone. Those two
# labels are dropped, so that a new leader's alerts are the same alerts; `keep_firing_for` spans the
# scrape that a takeover can miss. Labels that the rules do not know, such as `cluster`, are kept.
#
# A label that is set to "" is there for the annotations, and would make another alert whenever it
# changed. `bottomk without (…) (1, …)` first picks one series, since two with the same labels are an error.
groups:
  - name: canaryd-checks
    interval: 30s
    rules:
      - record: canaryd:incident_start:timestamp_seconds
        expr: |
          min without (instance, pod, severity) (
            canaryd_incident_start_timestamp_seconds
            unless ignoring (incident_state, incident_message, incident_url, incident_provisional, certificate_fingerprint)
              canaryd_incident_info{incident_cause="target", incident_state="degraded"}
          )

      # This stands in for `for`. An incident that follows another within a minute keeps the time and
      # reason of the first. A target that was degraded, or in a shared incident, starts afresh.
      - record: canaryd:incident_since:timestamp_seconds
        expr: |
          bottomk without (reason) (1,
            last_over_time(canaryd:incident_since:timestamp_seconds[100s])
            and ignoring (reason) canaryd:incident_start:timestamp_seconds

            or ignoring (reason) canaryd:incident_start:timestamp_seconds * 0 + time()
            and ignoring (instance, pod, reason, severity, exported_severity, incident_cause, incident_subject)
              (canaryd_target_down offset 1m or canaryd_target_degraded offset 1m)

            or ignoring (reason) clamp_max(canaryd:incident_start:timestamp_seconds, time())
          )

      # Incidents of two minutes, with their details. A provisional one may yet be merged into a shared
      # one, so it waits, but for no more than three minutes.
      - record: canaryd:incident_alerting_since:timestamp_seconds
        expr: |
          group without (reason, incident_provisional) (
            canaryd_incident_info{incident_provisional=""}
            or canaryd_incident_info
            and ignoring (instance, pod, reason, severity, incident_state, incident_message, incident_url, incident_provisional, certificate_fingerprint)
              last_over_time(canaryd:incident_since:timestamp_seconds[100s] offset 3m)
          )
          * ignoring (instance, pod, reason, severity, incident_state, incident_message, incident_url, certificate_fingerprint) group_left (reason)
            bottomk without (reason) (1, canaryd:incident_since:timestamp_seconds <= time() - 120)

      # Those of one target that is down, with the labels of canaryd_check_failure.
      - record: canaryd:check_alerting_since:timestamp_seconds
        expr: |
          min without (instance, pod, exported_severity, incident_cause, incident_subject, incident_state, incident_message, incident_url, certificate_fingerprint) (
            label_replace(label_replace(
              canaryd:incident_alerting_since:timestamp_seconds{incident_cause="target", incident_state="down"},
            "severity", "", "severity", "critical"), "severity", "$1", "exported_severity", "(.+)")
          )

      - alert: CanarydCheckFailing
        expr: |
          bottomk without (instance, pod, reason, severity, exported_severity, incident_message, incident_url, certificate_fingerprint) (1,
            bottomk by (job, instance, pod, canary_namespace, canary, step) (1000,
              canaryd:incident_alerting_since:timestamp_seconds{incident_cause="target", incident_state="down"}
            )
          )
        keep_firing_for: 1m
        labels:
          severity: '{{ or $labels.exported_severity $labels.severity }}'
          instance: ""
          pod: ""
          exported_severity: ""
          incident_cause: ""
          incident_subject: ""
          incident_state: ""
          incident_message: ""
          incident_url: ""
          certificate_fingerprint: ""
        annotations:
          summary: >-
            {{ $labels.target }} is failing: {{ $labels.incident_message }}
            ({{ $labels.canary_namespace }}/{{ $labels.canary }}, step {{ $labels.step }})
          description: It has been down since {{ humanizeTimestamp $value }} at the latest.
          incident_url: '{{ $labels.incident_url }}'
          runbook_url: docs/alerts.md#canarydcheckfailing

      - alert: CanarydSharedFailure
        expr: |
          topk by (job, instance, pod, canary_namespace, canary, step) (1000,
            bottomk without (instance, pod, reason, severity, exported_severity, incident_state, incident_message, incident_url, certificate_fingerprint) (1,
              canaryd:incident_alerting_since:timestamp_seconds{incident_cause!="target"}
            ) * 0
            + ignoring (instance, pod, reason, severity, incident_state, incident_message, incident_url, certificate_fingerprint) group_left ()
              max without (instance, pod, reason, severity) (canaryd_incident_targets)
          )
        keep_firing_for: 1m
        labels:
          severity: >-
            {{ if eq $labels.severity "critical" }}{{ or $labels.exported_severity "critical" }}{{ else }}warning{{ end }}
          certificate_fingerprint: >-
            {{ if eq $labels.incident_cause "certificate" }}{{ $labels.certificate_fingerprint }}{{ end }}
          instance: ""
          pod: ""
          exported_severity: ""
          incident_state: ""
          incident_message: ""
          incident_url: ""
        annotations:
          summary: >-
            {{ printf "%.0f" $value }} targets are {{ if eq $labels.incident_state "degraded" }}degraded{{ else }}failing{{ end }}
            together: {{ $labels.incident_message }} ({{ $labels.incident_cause }} {{ $labels.incident_subject }})
          incident_url: '{{ $labels.incident_url }}'
          runbook_url: docs/alerts.md#canarydsharedfailure

      - alert: CanarydFailureTolerated
        expr: |
          bottomk without (instance, pod, reason, severity, exported_severity, incident_message, incident_url, certificate_fingerprint) (1,
            bottomk by (job, instance, pod, canary_namespace, canary, step) (1000,
              canaryd:incident_alerting_since:timestamp_seconds{incident_cause="target", incident_state="tolerated"}
              <= time() - 900
            )
          )
        keep_firing_for: 2m
        labels:
          severity: warning
          instance: ""
          pod: ""
          exported_severity: ""
          incident_cause: ""
          incident_subject: ""
          incident_state: ""
          incident_message: ""
          incident_url: ""
          certificate_fingerprint: ""
        annotations:
          summary: >-
            {{ $labels.target }} is failing within minPassing: {{ $labels.incident_message }}
            ({{ $labels.canary_namespace }}/{{ $labels.canary }}, step {{ $labels.step }})
          incident_url: '{{ $labels.incident_url }}'
          runbook_url: docs/alerts.md#canarydfailuretolerated

      - alert: CanarydCheckDegraded
        expr: |
          bottomk without (instance, pod, reason, severity, exported_severity, incident_message, incident_url, incident_provisional, certificate_fingerprint) (1,
            bottomk by (job, instance, pod, canary_namespace, canary, step) (1000,
              canaryd_incident_info{incident_cause="target", incident_state="degraded"}
              * ignoring (incident_state, incident_message, incident_url, incident_provisional, certificate_fingerprint) group_left ()
                canaryd_incident_start_timestamp_seconds
            )
          )
        for: 5m
        keep_firing_for: 2m
        labels:
          severity: warning
          instance: ""
          pod: ""
          reason: ""
          exported_severity: ""
          incident_cause: ""
          incident_subject: ""
          incident_state: ""
          incident_message: ""
          incident_url: ""
          incident_provisional: ""
          certificate_fingerprint: ""
        annotations:
          summary: >-
            {{ $labels.target }} is degraded: {{ $labels.incident_message }}
            ({{ $labels.canary_namespace }}/{{ $labels.canary }}, step {{ $labels.step }})
          incident_url: '{{ $labels.incident_url }}'
          runbook_url: docs/alerts.md#canarydcheckdegraded

  # With 100,000 failures this is slow, so it has a group to itself. It forgives a break of a minute.
  - name: canaryd-failure-times
    interval: 30s
    rules:
      - record: canaryd:check_failing_since:timestamp_seconds
        expr: |
          (
            last_over_time(canaryd:check_failing_since:timestamp_seconds[100s])
            and ignoring (instance, pod, reason) (canaryd_check_failure or canaryd_target_down)
          )
          or group without (instance, pod, reason) (canaryd_check_failure) * time()

  - name: canaryd-floods
    interval: 30s
    rules:
      - record: canaryd:checks_failing:count
        expr: max without (instance, pod) (canaryd_step_results{reason!=""})

      - alert: CanarydManyChecksFailing
        expr: |
          topk without (reason) (1, canaryd:checks_failing:count)
          and ignoring (instance, pod, reason, type) canaryd_step_critical_targets > 1000
          and ignoring (instance, pod, reason, type) canaryd_step_critical_targets offset 2m > 1000
          unless ignoring (instance, pod, reason, type) last_over_time(canaryd_step_shared_targets[5m])
        keep_firing_for: 1m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ printf "%.0f" $value }} targets are failing: {{ $labels.reason }}
            ({{ $labels.canary_namespace }}/{{ $labels.canary }}, step {{ $labels.step }})
          description: Only the 1,000 that have failed longest have alerts of their own.
          runbook_url: docs/alerts.md#canarydmanychecksfailing

  - name: canaryd-lasting-failures
    interval: 1m
    rules:
      # A new target that fails is `unknown` until its threshold, and may be replaced before that.
      - alert: CanarydCanaryFailing
        expr: |
          min without (instance, pod) (
            canaryd_canary_success == 0
            and ignoring (step) (
              canaryd_step_success == 0
              and ignoring (type, state) (
                last_over_time(canaryd_step_critical_targets[2m])
                or canaryd_step_target_states{state="unknown"}
                and on (job, instance, pod, canary_namespace, canary, step)
                  (canaryd_check_failure{severity!="warning"} unless ignoring (reason) canaryd_target_silenced)
              )
            )
            unless on (job, instance, pod, canary_namespace, canary)
              canaryd:incident_alerting_since:timestamp_seconds{incident_state="down", severity="critical"}
            unless ignoring (step, type) canaryd_step_shared_targets
          )
        for: 10m
        keep_firing_for: 2m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.canary_namespace }}/{{ $labels.canary }} keeps failing, each time at other targets
          runbook_url: docs/alerts.md#canarydcanaryfailing

  - name: canaryd-certificates
    interval: 1m
    rules:
      # The certificate of a single target goes by that target's labels alone.
      - record: canaryd:certificate_expiring:timestamp_seconds
        expr: |
          min without (exported_severity) (label_replace(
            min without (instance, pod, certificate_subject, certificate_fingerprint) (
              canaryd_certificate_expiring_timestamp_seconds{short_lived!="true", canary_namespace!="", canary!="", step!="", target!=""}
            )
            or min without (instance, pod) (
              canaryd_certificate_expiring_timestamp_seconds{short_lived!="true"}
              unless canaryd_certificate_expiring_timestamp_seconds{canary_namespace!="", canary!="", step!="", target!=""}
            ),
          "severity", "$1", "exported_severity", "(.+)")) < time() + 14 * 86400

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
            The certificate of {{ or $labels.target $labels.certificate_subject }} is valid only until {{ humanizeTimestamp $value }}
            {{- if $labels.canary }} ({{ $labels.canary_namespace }}/{{ $labels.canary }}
            {{- with $labels.step }}, step {{ . }}{{ end }}){{ end }}
          runbook_url: docs/alerts.md#canarydcertificateexpiring

      # A critical incident about the certificate pages already. It must be of the same namespace, or a
      # tenant could hold back another's alert by checking the same host.
      - alert: CanarydCertificateAboutToExpire
        expr: |
          bottomk by (job, canary_namespace, canary, step) (1000,
            canaryd:certificate_expiring:timestamp_seconds < time() + 3 * 86400
            unless on (job, canary_namespace, certificate_fingerprint)
              canaryd_incident_info{certificate_fingerprint!="", incident_state="down", severity="critical", exported_severity=~"|critical"}
            unless ignoring (instance, pod, reason, severity, exported_severity, incident_cause, incident_subject, incident_state, incident_message, incident_url, incident_provisional, certificate_fingerprint)
              canaryd_incident_info{incident_cause="target", reason="certificate", incident_state="down", severity="critical", exported_severity=~"|critical"}
          )
        for: 5m
        keep_firing_for: 2m
        labels:
          severity: critical
        annotations:
          summary: >-
            The certificate of {{ or $labels.target $labels.certificate_subject }} is valid only until {{ humanizeTimestamp $value }}
            {{- if $labels.canary }} ({{ $labels.canary_namespace }}/{{ $labels.canary }}
            {{- with $labels.step }}, step {{ . }}{{ end }}){{ end }}
          runbook_url: docs/alerts.md#canarydcertificateabouttoexpire

  - name: canaryd-domains
    interval: 1m
    rules:
      - alert: CanarydDomainExpiring
        expr: |
          min without (instance, pod) (
            canaryd_domain_expiry_timestamp_seconds unless canaryd_target_silenced
          ) < time() + 30 * 86400
        for: 15m
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            The domain {{ $labels.target }} is registered only until {{ humanizeTimestamp $value }}
            ({{ $labels.canary_namespace }}/{{ $labels.canary }}, step {{ $labels.step }})
          runbook_url: docs/alerts.md#canaryddomainexpiring

      # A check that fails for this reason has its own alert.
      - alert: CanarydDomainAboutToExpire
        expr: |
          min without (instance, pod) (
            canaryd_domain_expiry_timestamp_seconds
            unless canaryd_target_silenced
            unless ignoring (reason) canaryd_check_failure{reason="expiry"}
          ) < time() + 7 * 86400
        for: 5m
        keep_firing_for: 2m
        labels:
          severity: critical
        annotations:
          summary: >-
            The domain {{ $labels.target }} is registered only until {{ humanizeTimestamp $value }}
            ({{ $labels.canary_namespace }}/{{ $labels.canary }}, step {{ $labels.step }})
          runbook_url: docs/alerts.md#canaryddomainabouttoexpire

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
          runbook_url: docs/alerts.md#canarydlookupstale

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
          runbook_url: docs/alerts.md#canarydlookupshrank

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
          runbook_url: docs/alerts.md#canarydcanaryinvalid

      - alert: CanarydOutputRefused
        expr: max without (instance, pod) (canaryd_canary_output_refused) == 1
        for: 5m
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: A ConfigMap of {{ $labels.canary_namespace }}/{{ $labels.canary }} cannot be written
          runbook_url: docs/alerts.md#canarydoutputrefused

      - alert: CanarydReloadFailed
        expr: min without (instance, pod) (canaryd_config_last_reload_successful) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A file of {{ $labels.job }} does not load, so edits to it have no effect
          runbook_url: docs/alerts.md#canarydreloadfailed

      - alert: CanarydStoreFailing
        expr: max without (instance, pod) (canaryd_store_failing) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.job }} cannot write its history'
          runbook_url: docs/alerts.md#canarydstorefailing

      - alert: CanarydNotifierFailing
        expr: max without (instance, pod) (canaryd_notifier_failing) == 1
        for: 5m
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: 'Notifier {{ $labels.notifier_namespace }}/{{ $labels.notifier }} cannot deliver its messages'
          runbook_url: docs/alerts.md#canarydnotifierfailing

      - alert: CanarydPresetUnresolved
        expr: min without (instance, pod) (canaryd_preset_resolved) == 0
        for: 10m
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: The preset {{ $labels.preset_namespace }}/{{ $labels.preset }} cannot make its Plugins
          runbook_url: docs/alerts.md#canarydpresetunresolved

      - alert: CanarydPluginUnresolved
        expr: min without (instance, pod) (canaryd_plugin_resolved) == 0
        for: 10m
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: An option of the Plugin {{ $labels.plugin_namespace }}/{{ $labels.plugin }} does not resolve
          runbook_url: docs/alerts.md#canarydpluginunresolved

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
          runbook_url: docs/alerts.md#canarydcanarylate

      - alert: CanarydCanaryMissingRuns
        expr: sum without (instance, pod) (increase(canaryd_canary_missed_runs_total[30m])) > 2.5
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.canary_namespace }}/{{ $labels.canary }} misses runs: they take longer than its schedule allows
          runbook_url: docs/alerts.md#canarydcanarymissingruns

      - alert: CanarydNoLeader
        expr: max without (instance, pod) (canaryd_leader) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No replica of {{ $labels.job }} leads, so none of its Canaries runs
          runbook_url: docs/alerts.md#canarydnoleader

      # A job is canaryd's if it is named so, answered as canaryd in the last day, or is declared.
      - record: canaryd:job:info
        expr: |
          group by (job) (
            up{job=~".*canaryd.*"} or last_over_time(canaryd_build_info[1d]) or canaryd:job:expected
          )

      # One job may hold several installations, which labels such as `cluster` tell apart.
      - record: canaryd:installations:count
        expr: count by (job) (group without (instance, pod, version) (canaryd_build_info))

      # An installation that vanishes is down only if the job has fewer than it had for ten minutes on
      # end. Otherwise its labels have changed.
      - alert: CanarydDown
        expr: |
          max without (instance, pod) (up{job=~".*canaryd.*"}) == 0
          or (
            group without (instance, pod, version) (last_over_time(canaryd_build_info[1d]))
            unless ignoring (instance, pod, version) canaryd_build_info
            unless on (job)
              canaryd:installations:count >= max_over_time(min_over_time(canaryd:installations:count[10m])[1d:5m])
          )
          or on (job) (canaryd:job:info unless on (job) canaryd_build_info)
          or absent(canaryd:job:info)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Prometheus reaches no replica of {{ or $labels.job "canaryd" }}, so its other alerts cannot fire
          runbook_url: docs/alerts.md#canaryddown

      - alert: CanarydReplicaDown
        expr: up == 0 and ignoring (instance, pod) up == 1 and on (job) canaryd_build_info
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Prometheus cannot reach the replica {{ or $labels.pod $labels.instance }} of {{ $labels.job }}
          runbook_url: docs/alerts.md#canarydreplicadown
