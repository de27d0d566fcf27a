image:
  # Every node must be able to pull it.
  repository: "@REPOSITORY@"
  # By default the chart's appVersion.
  tag: ""
  # Names of Secrets in the release's namespace.
  pullSecrets: []

# One leads, and the others stand by.
replicas: 1

# Flags for `refit operator`, such as --backup-to=s3://vault/prod. Whoever can read pods sees them.
flags: []

# In place of the operator's own requests.
resources: {}

# Turn it off where system-upgrade-controller's account `system-upgrade` is there already.
createJobsAccount: true

releases:
  # Let the operator apply releases, which makes it cluster-admin.
  apply: false
  # Public keys in PEM. With any, only releases that one of them has signed are accepted.
  keys: []

# A PodMonitor and a PrometheusRule, for the Prometheus operator.
monitoring:
  enabled: false
  labels: {}
