rule_files: [../alerts.yaml, ../locations.yaml]
evaluation_interval: 30s
tests:
  - name: one location warns, and a second pages once it has failed for two minutes too
    interval: 1m
    input_series:
      - series: 'canaryd_leader{job="canaryd", instance="a", location="eu"}'
        values: 1x10
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu"}'
        values: 1x10
      - series: 'canaryd_leader{job="canaryd-us", instance="a", location="us"}'
        values: 1x10
      - series: 'canaryd_check_success{job="canaryd-us", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="us"}'
        values: 1x10
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu", reason="status"}'
        values: 1x10
      - series: 'canaryd_target_down{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu"}'
        values: 1x10
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", location="eu"}'
        values: 0x10
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", location="eu"}'
        values: 0x10
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", location="eu"}'
        values: 1x10
      - series: 'canaryd_check_failure{job="canaryd-us", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="us", reason="status"}'
        values: _x6 1x4
      - series: 'canaryd_target_down{job="canaryd-us", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="us"}'
        values: _x6 1x4
      - series: 'canaryd_step_success{job="canaryd-us", instance="a", canary_namespace="shop", canary="web", step="get", location="us"}'
        values: _x6 0x4
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd-us", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="timeout", location="us"}'
        values: _x6 360x4
      - series: 'canaryd_incident_info{job="canaryd-us", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="timeout", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", location="us"}'
        values: _x6 1x4
    alert_rule_test:
      - eval_time: 1m
        alertname: CanarydVoteOpen
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, location: eu, severity: none}
            exp_annotations:
              summary: "shop/web fails in eu, and the vote decides whether that pages"
              runbook_url: docs/alerts.md#canarydvoteopen
      - eval_time: 5m
        alertname: CanarydFailingInOneLocation
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, target: cart, severity: warning, incident_cause: target, incident_subject: cart, location: eu}
            exp_annotations:
              summary: "The target cart is failing in eu, and too few other locations agree: status 503"
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydfailinginonelocation
      - {eval_time: 7m30s, alertname: CanarydFailingInSeveralLocations}
      - eval_time: 9m
        alertname: CanarydFailingInSeveralLocations
        exp_alerts:
          - exp_labels: {canary_namespace: shop, canary: web, step: get, type: http, target: cart, severity: critical, incident_cause: target, incident_subject: cart}
            exp_annotations:
              summary: "The target cart is failing in several locations, first in eu: status 503"
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydfailinginseverallocations
      - {eval_time: 10m, alertname: CanarydFailingInOneLocation}
      - {eval_time: 10m, alertname: CanarydTooFewLocations}

  - name: a shared incident in two locations pages once
    interval: 1m
    input_series:
      - series: 'canaryd_leader{job="canaryd", instance="a", location="eu"}'
        values: 1x10
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu"}'
        values: 1x10
      - series: 'canaryd_leader{job="canaryd", instance="a", location="us"}'
        values: 1x10
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="us"}'
        values: 1x10
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu", reason="status"}'
        values: 1x10
      - series: 'canaryd_target_down{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu"}'
        values: 1x10
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", location="eu"}'
        values: 0x10
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="us", reason="status"}'
        values: 1x10
      - series: 'canaryd_target_down{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="us"}'
        values: 1x10
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", location="us"}'
        values: 0x10
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect", location="eu"}'
        values: 0x10
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", location="eu"}'
        values: 1x10
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect", location="us"}'
        values: _ 60x9
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", location="us"}'
        values: _ 1x9
    alert_rule_test:
      - eval_time: 5m
        alertname: CanarydFailingInSeveralLocations
        exp_alerts:
          - exp_labels: {canary_namespace: shop, canary: web, step: get, type: http, severity: critical, incident_cause: address, incident_subject: "192.0.2.1:443"}
            exp_annotations:
              summary: "The address 192.0.2.1:443 is failing in several locations, first in eu: status 503"
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydfailinginseverallocations
      - {eval_time: 10m, alertname: CanarydFailingInOneLocation}

  - name: a shared incident in one location is not confirmed by a target's own votes
    interval: 1m
    input_series:
      - series: 'canaryd_leader{job="canaryd", instance="a", location="eu"}'
        values: 1x10
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu"}'
        values: 1x10
      - series: 'canaryd_leader{job="canaryd", instance="a", location="us"}'
        values: 1x10
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="us"}'
        values: 1x10
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu", reason="status"}'
        values: 1x10
      - series: 'canaryd_target_down{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu"}'
        values: 1x10
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", location="eu"}'
        values: 0x10
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="us", reason="status"}'
        values: 1x10
      - series: 'canaryd_target_down{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="us"}'
        values: 1x10
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", location="us"}'
        values: 0x10
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", location="eu"}'
        values: 0x10
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", location="eu"}'
        values: 1x10
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", location="us"}'
        values: _ 60x9
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", location="us"}'
        values: _ 1x9
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect", location="eu"}'
        values: 0x10
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", severity="critical", incident_cause="address", incident_subject="192.0.2.1:443", reason="connect", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", location="eu"}'
        values: 1x10
    alert_rule_test:
      - eval_time: 5m
        alertname: CanarydFailingInSeveralLocations
        exp_alerts:
          - exp_labels: {canary_namespace: shop, canary: web, step: get, type: http, target: cart, severity: critical, incident_cause: target, incident_subject: cart}
            exp_annotations:
              summary: "The target cart is failing in several locations, first in eu: status 503"
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydfailinginseverallocations
      - eval_time: 5m
        alertname: CanarydFailingInOneLocation
        exp_alerts:
          - exp_labels: {job: canaryd, canary_namespace: shop, canary: web, step: get, type: http, severity: warning, incident_cause: address, incident_subject: "192.0.2.1:443", location: eu}
            exp_annotations:
              summary: "The address 192.0.2.1:443 is failing in eu, and too few other locations agree: status 503"
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydfailinginonelocation

  - name: the page goes on while the step is skipped
    interval: 1m
    input_series:
      - series: 'canaryd_leader{job="canaryd", instance="a", location="eu"}'
        values: 1x10
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu"}'
        values: 1x10
      - series: 'canaryd_leader{job="canaryd", instance="a", location="us"}'
        values: 1x10
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="us"}'
        values: 1x10
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu", reason="status"}'
        values: 1x3 stale
      - series: 'canaryd_target_down{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu"}'
        values: 1x3 stale
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", location="eu"}'
        values: 0x3 stale
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="us", reason="status"}'
        values: 1x3 stale
      - series: 'canaryd_target_down{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="us"}'
        values: 1x3 stale
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", location="us"}'
        values: 0x3 stale
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", location="eu"}'
        values: 0x10
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", location="eu"}'
        values: 1x10
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", location="us"}'
        values: _ 60x9
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", location="us"}'
        values: _ 1x9
    alert_rule_test:
      - eval_time: 10m
        alertname: CanarydFailingInSeveralLocations
        exp_alerts:
          - exp_labels: {canary_namespace: shop, canary: web, step: get, type: http, target: cart, severity: critical, incident_cause: target, incident_subject: cart}
            exp_annotations:
              summary: "The target cart is failing in several locations, first in eu: status 503"
              incident_url: "http://canaryd.test/?incident=1"
              runbook_url: docs/alerts.md#canarydfailinginseverallocations

  - name: a failure within minPassing is no vote
    interval: 1m
    input_series:
      - series: 'canaryd_leader{job="canaryd", instance="a", location="eu"}'
        values: 1x10
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu"}'
        values: 1x10
      - series: 'canaryd_leader{job="canaryd", instance="a", location="us"}'
        values: 1x10
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="us"}'
        values: 1x10
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu", reason="status"}'
        values: 1x10
      - series: 'canaryd_target_down{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu"}'
        values: 1x10
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", location="eu"}'
        values: 0x10
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="us", reason="status"}'
        values: 1x10
      - series: 'canaryd_target_down{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="us"}'
        values: 1x10
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", location="us"}'
        values: 0x10
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", location="eu"}'
        values: 0x10
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", location="eu"}'
        values: 1x10
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="warning", incident_cause="target", incident_subject="cart", reason="status", location="us"}'
        values: 0x10
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="warning", incident_cause="target", incident_subject="cart", reason="status", incident_state="tolerated", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", location="us"}'
        values: 1x10
    alert_rule_test:
      - {eval_time: 10m, alertname: CanarydFailingInSeveralLocations}

  - name: a location that is cut off has no vote, so the other pages by itself
    interval: 1m
    input_series:
      - series: 'canaryd_leader{job="canaryd", instance="a", location="eu"}'
        values: 1x10
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu"}'
        values: 1x10
      - series: 'canaryd_leader{job="canaryd", instance="a", location="us"}'
        values: 1x10
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="us"}'
        values: 1x10
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu", reason="status"}'
        values: 1x10
      - series: 'canaryd_target_down{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu"}'
        values: 1x10
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", location="eu"}'
        values: 0x10
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="us", reason="status"}'
        values: 1x10
      - series: 'canaryd_target_down{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="us"}'
        values: 1x10
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", location="us"}'
        values: 0x10
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", location="eu"}'
        values: 0x10
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", location="eu"}'
        values: 1x10
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", severity="critical", incident_cause="network", incident_subject="us", reason="connect", location="us"}'
        values: 0x10
      - series: 'canaryd_incident_info{job="canaryd", instance="a", severity="critical", incident_cause="network", incident_subject="us", reason="connect", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", location="us"}'
        values: 1x10
    alert_rule_test:
      - {eval_time: 10m, alertname: CanarydFailingInSeveralLocations}
      - {eval_time: 10m, alertname: CanarydVoteOpen}
      - eval_time: 10m
        alertname: CanarydTooFewLocations
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Too few locations report for the vote to pass (only 1)"
              runbook_url: docs/alerts.md#canarydtoofewlocations

  - name: so does a location with a target that no other checks
    interval: 1m
    input_series:
      - series: 'canaryd_leader{job="canaryd", instance="a", location="eu"}'
        values: 1x10
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu"}'
        values: 1x10
      - series: 'canaryd_leader{job="canaryd", instance="a", location="us"}'
        values: 1x10
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="other", location="us"}'
        values: 1x10
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu", reason="status"}'
        values: 1x10
      - series: 'canaryd_target_down{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu"}'
        values: 1x10
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", location="eu"}'
        values: 0x10
    alert_rule_test:
      - {eval_time: 10m, alertname: CanarydVoteOpen}

  - name: staging does not vote with production
    interval: 1m
    input_series:
      - series: 'canaryd_leader{job="canaryd", instance="a", location="eu", stage="test"}'
        values: 1x10
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu", stage="test"}'
        values: 1x10
      - series: 'canaryd_leader{job="canaryd", instance="a", location="us", stage="live"}'
        values: 1x10
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="us", stage="live"}'
        values: 1x10
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu", reason="status", stage="test"}'
        values: 1x10
      - series: 'canaryd_target_down{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu", stage="test"}'
        values: 1x10
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", location="eu", stage="test"}'
        values: 0x10
      - series: 'canaryd_check_failure{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="us", reason="status", stage="live"}'
        values: 1x10
      - series: 'canaryd_target_down{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="us", stage="live"}'
        values: 1x10
      - series: 'canaryd_step_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", location="us", stage="live"}'
        values: 0x10
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", location="eu", stage="test"}'
        values: 0x10
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", location="eu", stage="test"}'
        values: 1x10
      - series: 'canaryd_incident_start_timestamp_seconds{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", location="us", stage="live"}'
        values: 0x10
      - series: 'canaryd_incident_info{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", severity="critical", incident_cause="target", incident_subject="cart", reason="status", incident_state="down", incident_message="status 503", incident_url="http://canaryd.test/?incident=1", location="us", stage="live"}'
        values: 1x10
    alert_rule_test:
      - {eval_time: 10m, alertname: CanarydFailingInSeveralLocations}
      - {eval_time: 10m, alertname: CanarydVoteOpen}

  - name: a location that stops reporting leaves too few
    interval: 1m
    input_series:
      - series: 'canaryd_leader{job="canaryd", instance="a", location="eu"}'
        values: 1x10
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="eu"}'
        values: 1x10
      - series: 'canaryd_leader{job="canaryd", instance="a", location="us"}'
        values: 1x2 stale
      - series: 'canaryd_check_success{job="canaryd", instance="a", canary_namespace="shop", canary="web", step="get", type="http", target="cart", location="us"}'
        values: 1x2 stale
    alert_rule_test:
      - {eval_time: 7m, alertname: CanarydTooFewLocations}
      - eval_time: 9m
        alertname: CanarydTooFewLocations
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Too few locations report for the vote to pass (only 1)"
              runbook_url: docs/alerts.md#canarydtoofewlocations

  - name: daemons with no location are too few
    interval: 1m
    input_series:
      - series: 'canaryd_leader{job="canaryd", instance="a"}'
        values: 1x10
    alert_rule_test:
      - eval_time: 6m
        alertname: CanarydTooFewLocations
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Too few locations report for the vote to pass (only 0)"
              runbook_url: docs/alerts.md#canarydtoofewlocations
