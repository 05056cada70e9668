# docs/how-to/run-on-kubernetes.md goes through an installation. The chart makes no Secret: it only names yours.

image:
  # Required: where you pushed the image that the Dockerfile builds.
  repository: ''
  # Default: the chart's appVersion. Give each build a tag of its own, and read docs/how-to/upgrade.md before a change.
  tag: ''
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# slipway.yaml, as docs/reference/settings.md and docs/reference/kubernetes.md give it. Under `kubernetes`, the chart
# fills in the image, the installation and the service account. The worker and the server also get `kubernetes.secret`
# and `kubernetes.env`.
settings:
  runtime: kubernetes
  # Required: s3://bucket/prefix.
  store: ''

# Required: a Secret that holds a postgres:// address.
database:
  secret: ''
  key: url

# Required: a Secret that holds the server's admin key.
adminKey:
  secret: ''
  key: key

temporal:
  # Required: host:port.
  address: ''
  namespace: default
  # An API key or a certificate also switches it on.
  tls: false
  serverName: ''
  apiKey:
    secret: ''
    key: api-key
  # A Secret with ca.crt, for a private authority.
  caSecret: ''
  # A Secret with tls.crt and tls.key, for mutual TLS.
  clientCertSecret: ''
  # The address of Temporal's UI, for links.
  ui: ''

worker:
  replicas: 1
  resources:
    requests: { cpu: 500m, memory: 1Gi }
    limits: { memory: 2Gi }
  # Such as a cloud role that opens the store.
  serviceAccountAnnotations: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

server:
  replicas: 1
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 1Gi }
  serviceAccountAnnotations: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

service:
  type: ClusterIP
  port: 7480
  annotations: {}

# Jobs and models.
workloads:
  serviceAccountAnnotations: {}

# A model's port asks for a key. Besides, only Slipway's own pods may reach it.
networkPolicy:
  enabled: true
  # More peers, written as in a NetworkPolicy: a metrics scraper, or the API server's addresses for `reach: proxy`.
  alsoFrom: []

# For the worker and the server, written as in a pod's spec: a judge's key, a file of conversations, a database's CA.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
