rule_files: [../alerts.yaml]
evaluation_interval: 30s
tests:
  - name: a spec that does not load
    interval: 1m
    input_series:
      - series: 'canaryd_canary_invalid{job="canaryd", instance="a", canary_namespace="shop", canary="web"}'
        values: 0 1x8 0x5
    alert_rule_test:
      - {eval_time: 5m, alertname: CanarydCanaryInvalid}
      - eval_time: 7m
        alertname: CanarydCanaryInvalid
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, severity: warning}
            exp_annotations:
              summary: "The spec of shop/web does not load"
              runbook_url: docs/alerts.md#canarydcanaryinvalid
      - {eval_time: 14m, alertname: CanarydCanaryInvalid}

  - name: a ConfigMap that cannot be written
    interval: 1m
    input_series:
      - series: 'canaryd_canary_output_refused{job="canaryd", instance="a", canary_namespace="shop", canary="web"}'
        values: _ 1x8 stale
    alert_rule_test:
      - {eval_time: 5m, alertname: CanarydOutputRefused}
      - eval_time: 7m
        alertname: CanarydOutputRefused
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, severity: warning}
            exp_annotations:
              summary: "A ConfigMap of shop/web cannot be written"
              runbook_url: docs/alerts.md#canarydoutputrefused
      - {eval_time: 14m, alertname: CanarydOutputRefused}

  - name: a file that does not load
    interval: 1m
    input_series:
      - series: 'canaryd_config_last_reload_successful{job="canaryd", instance="a"}'
        values: 1 0x8 1x5
    alert_rule_test:
      - {eval_time: 5m, alertname: CanarydReloadFailed}
      - eval_time: 7m
        alertname: CanarydReloadFailed
        exp_alerts:
          - exp_labels: {job: canaryd, severity: warning}
            exp_annotations:
              summary: "A file of canaryd does not load, so edits to it have no effect"
              runbook_url: docs/alerts.md#canarydreloadfailed
      - {eval_time: 11m, alertname: CanarydReloadFailed}

  - name: a store that the leader cannot write
    interval: 1m
    input_series:
      - series: 'canaryd_store_failing{job="canaryd", instance="a"}'
        values: 0 1x8 0x5
      - series: 'canaryd_store_failing{job="canaryd", instance="b"}'
        values: 0x15
    alert_rule_test:
      - {eval_time: 5m, alertname: CanarydStoreFailing}
      - eval_time: 7m
        alertname: CanarydStoreFailing
        exp_alerts:
          - exp_labels: {job: canaryd, severity: warning}
            exp_annotations:
              summary: "canaryd cannot write its history"
              runbook_url: docs/alerts.md#canarydstorefailing
      - {eval_time: 11m, alertname: CanarydStoreFailing}

  - name: a Notifier that cannot deliver
    interval: 1m
    input_series:
      - series: 'canaryd_notifier_failing{job="canaryd", instance="a", notifier_namespace="shop", notifier="on-call"}'
        values: 0 1x8 0x6
    alert_rule_test:
      - {eval_time: 5m, alertname: CanarydNotifierFailing}
      - eval_time: 7m
        alertname: CanarydNotifierFailing
        exp_alerts:
          - exp_labels: {job: canaryd, notifier_namespace: shop, notifier: on-call, severity: warning}
            exp_annotations:
              summary: "Notifier shop/on-call cannot deliver its messages"
              runbook_url: docs/alerts.md#canarydnotifierfailing
      - {eval_time: 14m, alertname: CanarydNotifierFailing}

  - name: a preset that does not resolve
    interval: 1m
    input_series:
      - series: 'canaryd_preset_resolved{job="canaryd", instance="a", preset_namespace="fleet", preset="metrics"}'
        values: 1 0x12 1x5
    alert_rule_test:
      - {eval_time: 10m, alertname: CanarydPresetUnresolved}
      - eval_time: 12m
        alertname: CanarydPresetUnresolved
        exp_alerts:
          - exp_labels: {job: canaryd, preset_namespace: fleet, preset: metrics, severity: warning}
            exp_annotations:
              summary: "The preset fleet/metrics cannot make its Plugins"
              runbook_url: docs/alerts.md#canarydpresetunresolved
      - {eval_time: 18m, alertname: CanarydPresetUnresolved}

  - name: a Plugin that does not resolve
    interval: 1m
    input_series:
      - series: 'canaryd_plugin_resolved{job="canaryd", instance="a", plugin_namespace="fleet", plugin="metrics-eu"}'
        values: 1 0x12 1x5
    alert_rule_test:
      - {eval_time: 10m, alertname: CanarydPluginUnresolved}
      - eval_time: 12m
        alertname: CanarydPluginUnresolved
        exp_alerts:
          - exp_labels: {job: canaryd, plugin_namespace: fleet, plugin: metrics-eu, severity: warning}
            exp_annotations:
              summary: "An option of the Plugin fleet/metrics-eu does not resolve"
              runbook_url: docs/alerts.md#canarydpluginunresolved
      - {eval_time: 18m, alertname: CanarydPluginUnresolved}

  - name: a Canary that stops running
    interval: 1m
    input_series:
      - series: 'canaryd_canary_next_run_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web"}'
        values: 60+60x9 600x10
    alert_rule_test:
      - {eval_time: 15m, alertname: CanarydCanaryLate}
      - eval_time: 17m
        alertname: CanarydCanaryLate
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, severity: critical}
            exp_annotations:
              summary: "shop/web was due 7m 0s ago, so its results are out of date"
              runbook_url: docs/alerts.md#canarydcanarylate

  - name: a daily Canary is not late between its runs
    interval: 1m
    input_series:
      - series: 'canaryd_canary_next_run_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web"}'
        values: 86400x60
    alert_rule_test:
      - {eval_time: 60m, alertname: CanarydCanaryLate}

  - name: one missed run is let pass, several are not
    interval: 1m
    input_series:
      - series: 'canaryd_canary_missed_runs_total{job="canaryd", instance="a", canary_namespace="shop", canary="web"}'
        values: 0x30 1x9 2+1x4 6x40
    alert_rule_test:
      - {eval_time: 40m, alertname: CanarydCanaryMissingRuns}
      - eval_time: 46m
        alertname: CanarydCanaryMissingRuns
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, severity: warning}
            exp_annotations:
              summary: "shop/web misses runs: they take longer than its schedule allows"
              runbook_url: docs/alerts.md#canarydcanarymissingruns
      - {eval_time: 80m, alertname: CanarydCanaryMissingRuns}

  - name: one shard's leader does not stand for another's
    interval: 1m
    input_series:
      - series: 'canaryd_leader{job="canaryd", instance="a"}'
        values: 1x10
      - series: 'canaryd_leader{job="canaryd", instance="b"}'
        values: 0x10
      - series: 'canaryd_leader{job="canaryd-edge", instance="c"}'
        values: 1x2 0x7
      - series: 'canaryd_leader{job="canaryd-edge", instance="d"}'
        values: 0x10
    alert_rule_test:
      - {eval_time: 4m, alertname: CanarydNoLeader}
      - eval_time: 6m
        alertname: CanarydNoLeader
        exp_alerts:
          - exp_labels: {job: canaryd-edge, severity: critical}
            exp_annotations:
              summary: "No replica of canaryd-edge leads, so none of its Canaries runs"
              runbook_url: docs/alerts.md#canarydnoleader

  - name: a standby that is down only warns
    interval: 1m
    input_series:
      - series: 'up{job="canaryd", instance="a"}'
        values: 1x20
      - series: 'canaryd_build_info{job="canaryd", instance="a"}'
        values: 1x20
      - series: 'up{job="canaryd", instance="b"}'
        values: 0x20
      - series: 'up{job="node", instance="c"}'
        values: 0x20
    alert_rule_test:
      - {eval_time: 16m, alertname: CanarydDown}
      - {eval_time: 14m, alertname: CanarydReplicaDown}
      - eval_time: 16m
        alertname: CanarydReplicaDown
        exp_alerts:
          - exp_labels: {job: canaryd, instance: b, severity: warning}
            exp_annotations:
              summary: "Prometheus cannot reach the replica b of canaryd"
              runbook_url: docs/alerts.md#canarydreplicadown

  - name: a job that never answered is down
    interval: 1m
    input_series:
      - series: 'up{job="canaryd", instance="a"}'
        values: 0x20
    alert_rule_test:
      - {eval_time: 1m, alertname: CanarydDown}
      - eval_time: 16m
        alertname: CanarydDown
        exp_alerts:
          - exp_labels: {job: canaryd, severity: critical}
            exp_annotations:
              summary: "Prometheus reaches no replica of canaryd, so its other alerts cannot fire"
              runbook_url: docs/alerts.md#canaryddown
      - {eval_time: 16m, alertname: CanarydReplicaDown}

  - name: a shard whose targets vanish is down, whatever it is called
    interval: 1m
    input_series:
      - series: 'canaryd_build_info{job="canaryd", instance="a"}'
        values: 1x30
      - series: 'canaryd_build_info{job="edge", instance="b"}'
        values: 1x4 stale
    alert_rule_test:
      - {eval_time: 6m, alertname: CanarydDown}
      - eval_time: 30m
        alertname: CanarydDown
        exp_alerts:
          - exp_labels: {job: edge, severity: critical}
            exp_annotations:
              summary: "Prometheus reaches no replica of edge, so its other alerts cannot fire"
              runbook_url: docs/alerts.md#canaryddown

  - name: a declared shard that never had a target is down
    interval: 1m
    input_series:
      - series: 'canaryd_build_info{job="canaryd", instance="a"}'
        values: 1x5
      - series: 'canaryd:job:expected{job="edge"}'
        values: 1x5
    alert_rule_test:
      - eval_time: 3m
        alertname: CanarydDown
        exp_alerts:
          - exp_labels: {job: edge, severity: critical}
            exp_annotations:
              summary: "Prometheus reaches no replica of edge, so its other alerts cannot fire"
              runbook_url: docs/alerts.md#canaryddown

  - name: nothing is scraped at all
    interval: 1m
    input_series: []
    alert_rule_test:
      - eval_time: 3m
        alertname: CanarydDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "Prometheus reaches no replica of canaryd, so its other alerts cannot fire"
              runbook_url: docs/alerts.md#canaryddown

  - name: a region that does not answer is down, and not a replica of the others
    interval: 1m
    input_series:
      - series: 'up{job="canaryd", instance="a", region="eu"}'
        values: 1x20
      - series: 'canaryd_build_info{job="canaryd", instance="a", version="1", region="eu"}'
        values: 1x20
      - series: 'up{job="canaryd", instance="a", region="us"}'
        values: 1 0x19
      - series: 'canaryd_build_info{job="canaryd", instance="a", version="1", region="us"}'
        values: 1 stale
    alert_rule_test:
      - eval_time: 4m
        alertname: CanarydDown
        exp_alerts:
          - exp_labels: {job: canaryd, severity: critical, region: us}
            exp_annotations:
              summary: "Prometheus reaches no replica of canaryd, so its other alerts cannot fire"
              runbook_url: docs/alerts.md#canaryddown
      - eval_time: 20m
        alertname: CanarydDown
        exp_alerts:
          - exp_labels: {job: canaryd, severity: critical, region: us}
            exp_annotations:
              summary: "Prometheus reaches no replica of canaryd, so its other alerts cannot fire"
              runbook_url: docs/alerts.md#canaryddown
      - {eval_time: 20m, alertname: CanarydReplicaDown}

  - name: so is a region whose series stop arriving
    interval: 1m
    input_series:
      - series: 'canaryd_build_info{job="canaryd", instance="a", version="1", region="eu"}'
        values: 1x40
      - series: 'canaryd_build_info{job="canaryd", instance="a", version="1", region="us"}'
        values: 1x19 stale
    alert_rule_test:
      - {eval_time: 21m, alertname: CanarydDown}
      - eval_time: 40m
        alertname: CanarydDown
        exp_alerts:
          - exp_labels: {job: canaryd, severity: critical, region: us}
            exp_annotations:
              summary: "Prometheus reaches no replica of canaryd, so its other alerts cannot fire"
              runbook_url: docs/alerts.md#canaryddown

  - name: an installation that gains a label in a rollout is not down
    interval: 1m
    input_series:
      - series: 'canaryd_build_info{job="canaryd", instance="a", version="1"}'
        values: 1x21 stale
      - series: 'canaryd_build_info{job="canaryd", instance="b", version="1", region="eu"}'
        values: _x19 1x21
    promql_expr_test:
      - expr: last_over_time(ALERTS{alertname="CanarydDown", alertstate="firing"}[40m])
        eval_time: 40m
