# docs/cluster.md has the steps. The chart holds no secret: it names Secrets that you make.

image:
  # Required: where you pushed the image of deploy/Dockerfile.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Such as [{name: my-registry}].
  pullSecrets: []

# Required: an s3://, gs:// or az:// URL.
warehouse: ""

# Required: a Secret with these keys.
#   postgres-url   postgres://USER:PASSWORD@HOST/DATABASE, which only the catalog is given
#   service-token  the token that the services share
#   tokens         the clients' tokens, as lines of NAME TOKEN RIGHTS
secret: ""

# A Secret whose keys become variables of every pod, such as AWS_ACCESS_KEY_ID. With a workload
# identity, annotate the service account instead.
storeSecret: ""
serviceAccount:
  annotations: {}

tls:
  # A Secret with ca.crt, tls.crt and tls.key, for mutual TLS between the services.
  secret: ""
  # A Secret with tls.crt and tls.key, if the query nodes are to show clients another certificate.
  publicSecret: ""
  # In place of both: a service mesh encrypts all traffic of the pods.
  byMesh: false

port: 50051
# "::" on an IPv6 cluster. "$(POD_IP)" works too, but not with kubectl port-forward.
listenHost: 0.0.0.0
drainSeconds: 25
# An OpenTelemetry collector, such as http://collector.monitoring:4317.
otlpEndpoint: ""
# Variables of every pod, such as AWS_REGION or QUADLAKE_QUERY_TIMEOUT.
env: {}
podAnnotations: {}
podLabels: {}
# The scratch disk of each pod, for sorts and joins that spill. The scheduler sets none of it
# aside unless a role requests ephemeral-storage. The files of a load have no name, and so escape a
# kubelet that measures folders without project quotas.
spillSize: 20Gi

# Each role also takes env, nodeSelector, tolerations and affinity. Query nodes and workers plan
# for 60% of their memory limit, and the ingest service's sorts for a third. A pod starts threads
# for its CPU limit, or with none for all cores of its node.
catalog:
  replicas: 2
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 512Mi }

ingest:
  replicas: 2
  # URL prefixes that clients may have the service load from.
  allowSource: []
  resources:
    requests: { cpu: "1", memory: 4Gi }
    limits: { memory: 4Gi }

query:
  replicas: 2
  service:
    type: ClusterIP
    annotations: {}
  resources:
    requests: { cpu: "2", memory: 8Gi }
    limits: { memory: 8Gi }

worker:
  # Without workers, each query node runs its queries by itself.
  enabled: true
  # Used only without autoscaling.
  replicas: 2
  autoscaling:
    enabled: true
    minReplicas: 2
    maxReplicas: 16
    cpuPercent: 60
  resources:
    requests: { cpu: "2", memory: 8Gi }
    limits: { memory: 8Gi }

networkPolicy:
  enabled: true
  # Who may reach the query nodes, as NetworkPolicy peers. The default is this namespace:
  # for a LoadBalancer, add an ipBlock.
  clients:
    - podSelector: {}
  # Who may reach every role, for /metrics.
  monitoring: []
