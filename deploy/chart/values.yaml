image:
  repository: muster
  tag: ""            # the chart's appVersion if empty
  pullPolicy: IfNotPresent
  pullSecrets: []

# The operator, and the account that a gateway reaches this cluster with.
operator:
  enabled: true
  replicas: 2
  serve: []          # kinds to reconcile directly, such as pytorchjobs.kubeflow.org
  config: {}         # the operator's config file
  resources: {requests: {cpu: 50m, memory: 64Mi}}
  nodeSelector: {}
  tolerations: []

# The gateway itself, in one cluster only.
gateway:
  enabled: false
  config: {}         # the gateway's config file
  tlsSecret: ""      # a kubernetes.io/tls Secret; if empty, the gateway makes its own certificate
  tlsNames: []       # more names for that one
  keySecret: ""      # a Secret whose `key` seals clusters' credentials; if empty, a file beside the store
  # For two gateways on PostgreSQL: a Secret whose keys become their variables. It has STORE_URL, and whichever of
  # PGPASSWORD, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY are needed.
  storeSecret: ""
  serviceType: ClusterIP
  serviceAnnotations: {}
  storage: 10Gi
  storageClass: ""
  resources: {requests: {cpu: 100m, memory: 64Mi}}
  nodeSelector: {}
  tolerations: []
