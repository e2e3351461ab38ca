# Availability by step, and alerts on how fast its error budget burns. See docs/alerts.md.
groups:
  - name: canaryd-availability
    # The sums below count on one sample a minute.
    interval: 1m
    rules:
      - record: canaryd:availability_objective:ratio
        expr: vector(0.99)

      # The share of a step's targets that pass, or 1 while minPassing is met. This alone reads a
      # series for each target.
      - record: canaryd:step_availability:ratio
        expr: |
          min by (job, canary_namespace, canary, step) (canaryd_step_success) == 1
          or avg by (job, canary_namespace, canary, step) (canaryd_check_success)

      - record: canaryd:step_availability:ratio_avg1h
        expr: avg_over_time(canaryd:step_availability:ratio[1h])

      - record: canaryd:step_availability:ratio_avg1d
        expr: avg_over_time(canaryd:step_availability:ratio[1d])

      # At 1, the budget lasts exactly its period.
      - record: canaryd:step_burn_rate:ratio
        expr: (1 - canaryd:step_availability:ratio) / scalar(1 - canaryd:availability_objective:ratio)

      # Sums, not averages: the first bad minute of a new Canary is not a bad hour.
      - alert: CanarydBudgetBurningFast
        expr: |
          sum_over_time(canaryd:step_burn_rate:ratio[1h]) / 60 > 14.4
          and sum_over_time(canaryd:step_burn_rate:ratio[5m]) / 5 > 14.4
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: >-
            Step {{ $labels.step }} of {{ $labels.canary_namespace }}/{{ $labels.canary }} spent over 2%
            of its 30-day error budget in an hour

      - alert: CanarydBudgetBurningSlowly
        expr: |
          sum_over_time(canaryd:step_burn_rate:ratio[6h]) / 360 > 6
          and sum_over_time(canaryd:step_burn_rate:ratio[30m]) / 30 > 6
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            Step {{ $labels.step }} of {{ $labels.canary_namespace }}/{{ $labels.canary }} spent over 5%
            of its 30-day error budget in six hours
