# Routes and inhibit rules for canaryd's alerts. See docs/alerts.md.
#
# Give each receiver its integration, such as `pagerduty_configs` or `slack_configs`, and copy the
# route of the team `shop` for each of yours. If a label other than `cluster` and `location` tells your
# installations apart, add it to every `equal` that has those two.
route:
  # What has no team comes here, and so does a failure that several teams share.
  receiver: platform-pager
  group_by: [alertname, severity, cluster, location, canary_namespace, canary, team]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 4h
  routes:
    - matchers: [severity = none]
      receiver: nobody
    - matchers: [team = shop]
      receiver: shop-pager
      routes:
        - matchers: [severity =~ warning|info]
          receiver: shop-chat
    - matchers: [severity =~ warning|info]
      receiver: platform-chat

receivers:
  - name: nobody
  - name: platform-pager
  - name: platform-chat
  - name: shop-pager
  - name: shop-chat

inhibit_rules:
  # The page about a certificate says all that the warning does.
  - source_matchers: [alertname = CanarydCertificateAboutToExpire]
    target_matchers: [alertname = CanarydCertificateExpiring]
    equal: [job, cluster, location, canary_namespace, canary, step, target, certificate_fingerprint]
  - source_matchers: [alertname = CanarydSharedFailure, incident_cause = certificate]
    target_matchers: [alertname = CanarydCertificateExpiring, certificate_fingerprint != ""]
    equal: [job, cluster, location, canary_namespace, certificate_fingerprint]
  - source_matchers: [alertname = CanarydCheckFailing, reason = certificate]
    target_matchers: [alertname = CanarydCertificateExpiring]
    equal: [job, cluster, location, canary_namespace, canary, step, target]

  # So does the page about a domain.
  - source_matchers: [alertname = CanarydDomainAboutToExpire]
    target_matchers: [alertname = CanarydDomainExpiring]
    equal: [job, cluster, location, canary_namespace, canary, step, target]
  - source_matchers: [alertname = CanarydCheckFailing, reason = expiry]
    target_matchers: [alertname = CanarydDomainExpiring]
    equal: [job, cluster, location, canary_namespace, canary, step, target]

  # An outage that has paged does not page again for the budget that it burns.
  - source_matchers: [alertname = CanarydCheckFailing, severity = critical]
    target_matchers: [alertname = CanarydBudgetBurningFast]
    equal: [job, cluster, location, canary_namespace, canary, step]

  # A daemon that is cut off gets no answers, and its runs wait for their timeouts.
  - source_matchers: [alertname = CanarydSharedFailure, incident_cause = network]
    target_matchers: [alertname =~ CanarydLookupStale|CanarydCanaryMissingRuns]
    equal: [job, cluster, location]

  # With locations.yaml, the vote pages in place of each location. A shared failure may span Canaries.
  - source_matchers: [alertname = CanarydVoteOpen]
    target_matchers: [alertname =~ CanarydCheckFailing|CanarydSharedFailure|CanarydBudgetBurningFast]
    equal: [job, cluster, location, canary_namespace, canary]
  - source_matchers: [alertname = CanarydVoteOpen]
    target_matchers: [alertname = CanarydSharedFailure, canary = ""]
    equal: [job, cluster, location]
