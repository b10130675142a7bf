# Config files and request bodies.
GatewayConfig:
  clusters: "[]ClusterSettings"
  priorityClasses: "{}int(-2147483648..)"
  reserveAfter: duration
  minRunTime: duration
  failoverMargin: duration
  keepFinished: duration
  keepRecords: duration
  keepDeletions: duration
  reservedNamespaces: "[]string"
  limits: GatewayLimits
  oidc: OIDCConfig
GatewayLimits:
  connections: int(1..)
  requestTimeout: duration
  requestsPerSecond: int(1..)
  adminRequestsPerSecond: int(1..)
OIDCConfig:
  issuer!: string
  audience!: string
  caFile: string
  usernameClaim: string
  groupsClaim: string
  groups!: "[]OIDCGroup"
OIDCGroup: {group!: string, role!: enum(admin|user|viewer), namespaces: "[]string"}
TokenRequest: {name!: string, role!: enum(admin|user|viewer), namespaces: "[]string", expiresIn: string}
NamespaceSettings: {podSecurity!: enum(baseline|privileged)}
# `kubeconfig` is a path in the config file, and the text itself in a request.
ClusterSettings: {name!: string, kubeconfig!: string, context: string, labels: "{}string", preference: int(-1000..1000)}
ScaleRequest: {replicas!: int(0..), role: string}

OperatorConfig:
  gangTimeout: duration
  leaseDuration: duration
  nodeLostAfter: duration
  maxRecoveries: int(0..)
  coschedulingName: string
  poolLabel: string
  extendedResourceToleration: bool
  images: HelperImages
  pools: "[]PoolConfig"
  provisioningTimeout: duration
  poolRest: duration
  gke: GKEConfig
PoolConfig:
  name!: string
  maxNodes: int(0..1000000)
  allocatable: "{}quantity"
  labels: "{}string"
  taints: "[]PoolTaint"
  costPerHour: quantity
  provisioningClass: string
PoolTaint: {key!: string, value: string, effect!: enum(NoSchedule|PreferNoSchedule|NoExecute)}
GKEConfig:
  cluster!: string
  credentials!: enum(workload-identity|key-file)
  keyFile: string
  refresh: duration
  containerEndpoint: string
  computeEndpoint: string
  metadataEndpoint: string
  tokenEndpoint: string
HelperImages: {kubectl: string, wait: string}

ClientConfig: {server: string, token: string, ca: string}
