# docs/install.md explains these by task.

# No image is published: build one from the Dockerfile, and name it here.
image:
  repository: canaryd
  # The default is the chart's appVersion.
  tag: ""
  # sha256:…; it wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Of each shard. One leads, and the others stand by.
replicas: 2

# Watch only these namespaces, with Roles in place of ClusterRoles. Empty is the whole cluster.
namespaces: []
# Whose Canaries may read other namespaces, `env` and `file`. Empty is the release's namespace.
trustedNamespaces: []
# What other namespaces' Canaries may not dial: ranges, `default` for loopback, link-local and
# cloud metadata addresses, or `none`.
denyNetworks: [default]

# Further operators. Each runs what is labelled `canaryd.dev/shard: NAME`, and the main one runs the
# rest. A shard may have its own replicas, resources, nodeSelector, tolerations and affinity.
shards: []
#  - name: edge
#    nodeSelector: {topology.kubernetes.io/zone: edge-1}

crds:
  # Turn this off where another release, or kubectl, installs them.
  install: true

# PluginPreset, Plugin and TargetCluster. Lets the operator write ConfigMaps wherever it watches.
presets:
  enabled: false
# ClusterConfigTemplate.
configTemplates:
  enabled: false

# Where history is kept. With neither a volume nor PostgreSQL it is in memory, and ends with the Pod.
store:
  # A SQLite file on a PersistentVolumeClaim, one for each shard. It needs `replicas: 1`.
  volume:
    enabled: false
    # Leave room above maxSize, for the log of writes.
    size: 2Gi
    # Empty is the cluster's default.
    storageClass: ""
    # A claim of your own, for the main shard.
    existingClaim: ""
  # A Secret with a postgres:// URL, which every replica and shard shares.
  postgres:
    secretName: ""
    key: url
  # How long history is kept. Empty is 400d.
  retain: ""
  # Past this size the oldest is dropped. Empty is 1Gi, or 32Mi in memory.
  maxSize: ""

# StatusPage: pages for customers, with no token, on port 80 of the Service NAME-public.
publicPage:
  enabled: false
  # The page that is also at /, as NAMESPACE/NAME or as a name in the release's namespace.
  home: ""
  service:
    type: ClusterIP
    annotations: {}

# Verdicts as OpenFeature flags, on port 8015 of the Service NAME-flags.
flags:
  enabled: false
  # FeatureFlagInProcessConfiguration, and the webhook that points annotated Pods at the flags.
  webhook:
    enabled: false
    # Without cert-manager the chart makes a certificate, and keeps it across upgrades.
    certManager:
      enabled: false
      # Empty makes a self-signed authority for this release.
      issuerRef: {}

serviceAccount:
  create: true
  # The default is the name of the release's other objects.
  name: ""
  annotations: {}

rbac:
  create: true
  # Let those with the built-in roles edit and view do so with canaryd's kinds.
  aggregate: true
  # Read Secrets wherever the operator watches. Otherwise it reads those of the release's namespace
  # and of secretNamespaces.
  readSecrets: false
  secretNamespaces: []
  # Write the ConfigMaps of `config` steps wherever it watches, not just in the release's namespace.
  writeConfigMaps: false
  # What lookups may read, by API group. Add a group, or drop one by setting it to null.
  read:
    core: [configmaps, persistentvolumeclaims, pods, serviceaccounts, services]
    admissionregistration.k8s.io: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    apiregistration.k8s.io: [apiservices]
    apps: [daemonsets, deployments, replicasets, statefulsets]
    autoscaling: [horizontalpodautoscalers]
    batch: [cronjobs, jobs]
    discovery.k8s.io: [endpointslices]
    networking.k8s.io: [ingressclasses, ingresses, networkpolicies]
    policy: [poddisruptionbudgets]
    cert-manager.io: [certificates]
    gateway.networking.k8s.io: [gateways, grpcroutes, httproutes, listenersets, tcproutes, tlsroutes]
    gateway.networking.x-k8s.io: [xlistenersets]
    helm.toolkit.fluxcd.io: [helmreleases]
    kustomize.toolkit.fluxcd.io: [kustomizations]
    networking.istio.io: [gateways, serviceentries, virtualservices]
    projectcontour.io: [httpproxies]
    route.openshift.io: [routes]
    serving.knative.dev: [services]
    traefik.containo.us: [ingressroutes]
    traefik.io: [ingressroutes]

# Record an incident of one target as an Event on the object that the target came from, where its
# owner can read it.
objectEvents: false

# A Secret whose key `token` is the bearer token of the page, the metrics and the flags.
auth:
  secretName: ""
# A TLS Secret with which those are served.
tls:
  secretName: ""

# Answer /probe as blackbox_exporter does, so that Probes can point at this release. It needs
# auth.secretName. Give either the modules, or a ConfigMap of this namespace that has their file.
blackbox:
  modules: {}
  configMapName: ""
  key: config.yml

# Where people reach the status page, such as https://canaryd.example.com. Alerts link to it.
externalUrl: ""
# Where this release checks from, such as eu-west. The ServiceMonitor puts it on every series.
location: ""

# Use "[::]" where Pods have IPv6 addresses.
listenAddress: 0.0.0.0
logLevel: info
logFormat: json

service:
  type: ClusterIP
  annotations: {}

# These two need the Prometheus Operator's CRDs, and the labels by which your Prometheus selects.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  scrapeTimeout: 25s
  # How Prometheus verifies the certificate of `tls`.
  tlsConfig: {}
  metricRelabelings: []
prometheusRule:
  enabled: false
  labels: {}
  # Availability by step, and alerts on how fast its error budget burns.
  availability: true
  objective: 0.99
  # canary-checker's canary_check series.
  canaryChecker: false
  # blackbox_exporter's probe_* series, and Gatus's gatus_results_*, from Canaries.
  blackbox: false
  gatus: false
  # The vote among releases that run the same Canaries from different places.
  locations:
    enabled: false
    # The label that names the place.
    label: location
    # How many places must see a target down before it pages.
    needed: 2
    # Other labels in which the places differ, such as cluster.
    ignore: []
  # Where your copy of docs/alerts.md is read. Each alert's runbook_url is a section of it.
  runbookUrl: docs/alerts.md
  # Names of alerts to leave out.
  disabled: []

# A ConfigMap for the sidecar that Grafana's chart runs.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}

podDisruptionBudget:
  enabled: true

# There is no CPU limit: throttling would be measured as the targets' latency.
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
  # Lets `icmp` checks run with no capability.
  sysctls:
    - {name: net.ipv4.ping_group_range, value: "65532 65532"}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# Empty prefers a different node for each replica of a shard.
affinity: {}

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
