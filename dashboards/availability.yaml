# Availability by step, and alerts on how fast its error budget burns. See docs/alerts.md.
groups:
  - name: canaryd-availability
    # The sums below count on one sample a minute.
    interval: 1m
    rules:
      - record: canaryd:availability_objective:ratio
        expr: vector(0.99)

      # The share of a step's targets that pass, or 1 while minPassing is met.
      - record: canaryd:step_availability:ratio
        expr: |
          min without (instance, pod) (canaryd_step_success) == 1
          or sum without (instance, pod, reason) (canaryd_step_results{reason=""})
            / sum without (instance, pod, reason) (canaryd_step_results)
          or group without (instance, pod, reason) (canaryd_step_results) * 0

      - record: canaryd:step_availability:ratio_avg1h
        expr: avg_over_time(canaryd:step_availability:ratio[1h])

      - record: canaryd:step_availability:ratio_avg1d
        expr: avg_over_time(canaryd:step_availability:ratio[1d])

      # At 1, the budget lasts exactly its period.
      - record: canaryd:step_burn_rate:ratio
        expr: (1 - canaryd:step_availability:ratio) / scalar(1 - canaryd:availability_objective:ratio)

      # A shared incident has its own alert, and a silenced target is to have none. Leaving out such
      # targets, and not muting the alerts below while that lasts, keeps them quiet after it too.
      - record: canaryd:step_unshared_burn_rate:ratio
        expr: |
          clamp_min(
            canaryd:step_burn_rate:ratio
            - max without (instance, pod) (
              sum without (type) (canaryd_step_shared_targets or canaryd_step_silenced_failures)
              / sum without (reason) (canaryd_step_results)
            ) / scalar(1 - canaryd:availability_objective:ratio),
          0)
          or canaryd:step_burn_rate:ratio

      # Only targets that may page: past their threshold, in no shared incident, and not `severity: warning`.
      - record: canaryd:step_critical_burn_rate:ratio
        expr: |
          max without (instance, pod, type) (
            canaryd_step_critical_targets / ignoring (type) sum without (reason) (canaryd_step_results)
          ) / scalar(1 - canaryd:availability_objective:ratio)
          and canaryd:step_burn_rate:ratio > 0
          or canaryd:step_burn_rate:ratio * 0

      # Sums, not averages: the first bad minute of a new Canary is not a bad hour. It ends as soon as
      # an unbroken outage does, or it would page once CanarydCheckFailing no longer muted it.
      - alert: CanarydBudgetBurningFast
        expr: |
          sum_over_time(canaryd:step_critical_burn_rate:ratio[1h]) / 60 > 14.4
          and sum_over_time(canaryd:step_critical_burn_rate:ratio[5m]) / 5 > 14.4
          unless (
            canaryd:step_critical_burn_rate:ratio <= 14.4
            and max_over_time(min_over_time(canaryd:step_critical_burn_rate:ratio[3m])[6m:1m]) > 14.4
          )
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: >-
            Step {{ $labels.step }} of {{ $labels.canary_namespace }}/{{ $labels.canary }} spent over 2%
            of its 30-day error budget in an hour
          runbook_url: docs/alerts.md#canarydbudgetburningfast

      - alert: CanarydBudgetBurningSlowly
        expr: |
          sum_over_time(canaryd:step_unshared_burn_rate:ratio[6h]) / 360 > 6
          and sum_over_time(canaryd:step_unshared_burn_rate:ratio[30m]) / 30 > 6
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            Step {{ $labels.step }} of {{ $labels.canary_namespace }}/{{ $labels.canary }} spent over 5%
            of its 30-day error budget in six hours
          runbook_url: docs/alerts.md#canarydbudgetburningslowly
