# The vote among places that run the same Canaries. It needs alerts.yaml. See docs/alerts.md.
#
# The places may differ in `job`, `instance`, `pod` and the vote's label. Any other label keeps votes
# apart, so that staging never votes with production.
groups:
  - name: canaryd-locations
    interval: 30s
    rules:
      - record: canaryd:votes_needed:count
        expr: vector(2)

      # A place that is cut off sees everything fail, so it has no vote.
      - record: canaryd:voter:info
        expr: |
          group without (job, instance, pod) (canaryd_leader{location!=""} == 1)
          unless on (location) canaryd_incident_info{incident_cause="network"}

      # The members of a shared incident vote too. A skipped target is not down, but keeps its incident.
      - record: canaryd:vote:info
        expr: |
          group without (job, reason) (
            canaryd:check_alerting_since:timestamp_seconds{location!=""}
            or canaryd:check_failing_since:timestamp_seconds{location!=""} <= time() - 120
            and ignoring (instance, pod) (canaryd_target_down unless canaryd_target_silenced)
            unless ignoring (instance, pod, reason, severity, exported_severity, incident_cause, incident_subject, incident_state, incident_message, incident_url, incident_provisional, certificate_fingerprint)
              canaryd_incident_info{incident_cause="target", incident_state="tolerated"}
          )
          and on (location) canaryd:voter:info

      - record: canaryd:target_votes:count
        expr: count without (location) (canaryd:vote:info) >= scalar(max(canaryd:votes_needed:count))

      # A target's own incident is confirmed by the votes for that target. A shared one is confirmed by
      # the votes for targets that have no incident of their own anywhere, and so are its members.
      - record: canaryd:incident_confirmed_since:timestamp_seconds
        expr: |
          canaryd:incident_alerting_since:timestamp_seconds{location!="", incident_cause="target", incident_state="down"}
          and ignoring (job, instance, pod, location, reason, severity, exported_severity, incident_cause, incident_subject, incident_state, incident_message, incident_url, certificate_fingerprint)
            canaryd:target_votes:count

          or canaryd:incident_alerting_since:timestamp_seconds{incident_cause!="target", incident_state="down"}
          and on (location) (
            canaryd:vote:info
            and ignoring (location) canaryd:target_votes:count
            unless ignoring (job, location, reason, severity, exported_severity, incident_cause, incident_subject)
              canaryd:incident_start:timestamp_seconds{incident_cause="target"}
          )

      - alert: CanarydFailingInSeveralLocations
        expr: |
          bottomk by (canary_namespace, canary, step) (1000,
            bottomk without (job, instance, pod, location, reason, severity, exported_severity, incident_message, incident_url, certificate_fingerprint)
              (1, canaryd:incident_confirmed_since:timestamp_seconds)
          )
        keep_firing_for: 2m
        labels:
          severity: '{{ or $labels.exported_severity $labels.severity }}'
          job: ""
          instance: ""
          pod: ""
          location: ""
          reason: ""
          exported_severity: ""
          incident_state: ""
          incident_message: ""
          incident_url: ""
          certificate_fingerprint: ""
        annotations:
          summary: >-
            The {{ $labels.incident_cause }} {{ $labels.incident_subject }} is failing in several locations,
            first in {{ $labels.location }}: {{ $labels.incident_message }}
          incident_url: '{{ $labels.incident_url }}'
          runbook_url: docs/alerts.md#canarydfailinginseverallocations

      # The wait lets the other places' votes come in.
      - alert: CanarydFailingInOneLocation
        expr: |
          bottomk by (location, canary_namespace, canary, step) (1000,
            bottomk without (instance, pod, reason, severity, exported_severity, incident_message, incident_url, certificate_fingerprint) (1,
              canaryd:incident_alerting_since:timestamp_seconds{location!="", incident_state="down"}
              unless ignoring (instance, pod, reason, severity, incident_message, incident_url, certificate_fingerprint)
                canaryd:incident_confirmed_since:timestamp_seconds
            )
          )
        for: 2m
        keep_firing_for: 1m
        labels:
          severity: warning
          instance: ""
          pod: ""
          reason: ""
          exported_severity: ""
          incident_state: ""
          incident_message: ""
          incident_url: ""
          certificate_fingerprint: ""
        annotations:
          summary: >-
            The {{ $labels.incident_cause }} {{ $labels.incident_subject }} is failing in {{ $labels.location }},
            and too few other locations agree: {{ $labels.incident_message }}
          incident_url: '{{ $labels.incident_url }}'
          runbook_url: docs/alerts.md#canarydfailinginonelocation

      - alert: CanarydTooFewLocations
        expr: |
          count without (location) (canaryd:voter:info) < scalar(max(canaryd:votes_needed:count))
          or absent(canaryd:voter:info) * 0
        for: 5m
        keep_firing_for: 1m
        labels:
          severity: warning
        annotations:
          summary: Too few locations report for the vote to pass (only {{ printf "%.0f" $value }})
          runbook_url: docs/alerts.md#canarydtoofewlocations

      # This reaches nobody. In Alertmanager it mutes a place's own pages for a Canary, as long as enough
      # places check each target that fails there. It begins with the first failed run, before those pages.
      - alert: CanarydVoteOpen
        expr: |
          group without (instance, pod, step, type, state) (
            canaryd_step_success{location!=""} == 0 or canaryd_step_target_states{location!="", state="down"}
          )
          and on (location, canary_namespace, canary) canaryd:check_failing_since:timestamp_seconds
          unless on (location, canary_namespace, canary) (
            canaryd:check_failing_since:timestamp_seconds{location!=""}
            unless ignoring (job, location)
              count without (location) (
                group without (job, instance, pod) (canaryd_check_success{location!=""})
                and on (location) canaryd:voter:info
              ) >= scalar(max(canaryd:votes_needed:count))
          )
        keep_firing_for: 3m
        labels:
          severity: none
        annotations:
          summary: >-
            {{ $labels.canary_namespace }}/{{ $labels.canary }} fails in {{ $labels.location }}, and the vote
            decides whether that pages
          runbook_url: docs/alerts.md#canarydvoteopen
