# Build the image from deploy/Dockerfile, push it to your registry, and name it here.
image:
  repository: sparehost
  tag: ""  # The chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []

# The exporter's settings: flags of `sparehost run`, in camel case.
# One of `schedulerUrl`, `scheduler: builtin` and `osCloud` is required.
config:
  mode: reserve  # `observe` runs one replica that may only read.
  # schedulerUrl: http://cortex:8080
  # osCloud: prod  # A cloud in secrets.clouds. Without schedulerUrl, the inventory is read from it.
  # hold: [az1]
  # drain: [az1]
  # shard: east  # With one release for each shard of a large cloud.
  # zones: [az1]
  # ratio: 0.1
  # minimum: 1  # With ratio and minimum at 0 there are no spares, and no alert asks for them.
  # cover: one-way  # A larger spare also covers smaller hosts.
  # interval: 5m
  # instanceStorage: shared  # Or local, if an evacuation loses the disks that VMs have on their host.
  # hostRules: [{aggregate: gpu, minimum: 2}]
  # vmRules: [{names: "amphora-*", protect: false}]
  # masakari: [az1]  # Keep its segments in step.

exporter:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}

dashboard:
  enabled: true
  replicas: 1
  pathPrefix: /  # Where a proxy shows it, such as /sparehost/.
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

# Names of Secrets that you create in the release's namespace.
secrets:
  apiToken: ""  # Key `token`. Guards the exporter's API.
  tls: ""  # Keys tls.crt, tls.key and ca.crt, for the name of the exporter's Service: NAME.NAMESPACE.svc.
  scheduler: ""  # Mounted at /etc/sparehost/scheduler, for config.schedulerCaFile, schedulerTokenFile and so on.
  clouds: ""  # Key clouds.yaml. Mounted at /etc/sparehost/clouds, where it can name further keys such as a CA bundle.
  evacuationToken: ""  # Key `token`. Switches on evacuation through the API.
  notifications: ""  # Key `url`, and ca.crt if Nova's RabbitMQ has a CA of its own. For config.monitorNotifications.
  notificationsHasCa: false  # Says that it has ca.crt, for tools that render the chart without seeing the cluster.

# Create the Reservation CRD if the cluster has none. It is never replaced, and stays on uninstall.
crd:
  install: false

# These two need the Prometheus operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}  # Those by which your Prometheus selects it.
kvm:
  enabled: false  # The alerts, as a PrometheusRule.

alerts:
  ruleLabels: {}  # On the PrometheusRule.
  labels: {}  # On every alert, such as support_group. A severity here replaces the alerts' own.
  disabled: []  # Names of alerts to leave out.
  downHostDelay: 3m  # How long a host with VMs may be down, with no evacuation begun, before it pages. 1m to 59m.
  dashboardUrl: http://127.0.0.1:8050  # As on-call engineers reach it, with the path prefix.
  runbookUrl: docs/runbooks  # Where you publish that folder. The dashboard serves it at /docs/runbooks.
  targetLabels: {}  # Those of this release's series, if you scrape it without the ServiceMonitor.

# The Grafana dashboard, in a ConfigMap for Grafana's sidecar.
grafana:
  enabled: true
  labels:
    grafana_dashboard: "1"
  annotations: {}

# For the pods of both the exporter and the dashboard.
pods:
  annotations: {}
  labels: {}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
