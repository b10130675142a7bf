# Config files and request bodies.
GatewayConfig:
  clusters: "[]ClusterSettings"
  priorityClasses: "{}int(-2147483648..)"
  accelerators: "[]string"
  reserveAfter: duration
  minRunTime: duration
  failoverMargin: duration
  keepFinished: duration
  keepRecords: duration
  keepDeletions: duration
  keepLogs: duration
  logLimits: LogLimits
  lastWords: "[]LastWords"
  blobs: BlobSettings
  reservedNamespaces: "[]string"
  limits: GatewayLimits
  oidc: OIDCConfig
LogLimits: {pod: quantity, total: quantity}
LastWords: {name!: string, phrases!: "[]string", meaning!: string}
BlobSettings: {folder: string, endpoint: string, bucket: string, region: string, prefix: string, caFile: string, credentialsFile: string}
BucketCredentials: {accessKeyId!: string, secretAccessKey!: string, sessionToken: string}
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
  login: OIDCLogin
OIDCLogin: {clientId!: string, clientSecret: string, scope: string, token: enum(id|access)}
OIDCGroup: {group!: string, role: enum(admin|user|viewer), namespaces: "[]string", team: string}
LoginGrant: {deviceCode: string, code: string, codeVerifier: string, redirectUri: string, refreshToken: string}
RotateRequest: {expiresIn: string}
TokenRequest: {name!: string, role!: enum(admin|user|viewer|metrics), namespaces: "[]string", allNamespaces: bool, expiresIn: string}
NamespaceSettings: {podSecurity!: enum(baseline|privileged)}
GrantChange: {allow: "[]string", withdraw: "[]string"}
# `kubeconfig` is a path in the config file, and the text itself in a request.
ClusterSettings: {name!: string, kubeconfig!: string, context: string, labels: "{}string", preference: int(-1000..1000)}
ClusterChange: {labels: "{}string", removeLabels: "[]string", preference: int(-1000..1000)}
ScaleRequest: {replicas!: int(0..), role: string}
NodeOrder: {node!: string}
MoveRequest: {queue: string, priority: int(-2147483648..)}
ArchiveOffer: {parts!: "[]ArchivePart"}
ArchivePart: {digest!: string, size!: int(1..921600)}

OperatorConfig:
  gangTimeout: duration
  startTimeout: duration
  stuckAfter: duration
  jobBackoff: duration
  leaseDuration: duration
  nodeLostAfter: duration
  nodeHealth: NodeHealth
  maxRecoveries: int(0..)
  coschedulingName: string
  poolLabel: string
  accelerators: "[]string"
  extendedResourceToleration: bool
  images: HelperImages
  pools: "[]PoolConfig"
  provisioningTimeout: duration
  poolRest: duration
  scaleUpGrace: duration
  autoProvisioning: AutoProvisioning
  topologyLevels: "[]string"
  gke: GKEConfig
NodeHealth:
  suspectFor: duration
  leftOutFor: duration
  maxLeftOutPercent: int(0..100)
  conditions: "[]string"
  conditionsBadWhenFalse: "[]string"
  devicesMissingAfter: duration
  endingTaints: "[]string"
PoolConfig:
  name!: string
  maxNodes: int(0..1000000)
  allocatable: "{}quantity"
  labels: "{}string"
  taints: "[]PoolTaint"
  costPerHour: quantity
  provisioningClass: string
  deviceClasses: "{}quantity"
AutoProvisioning: {limits!: "{}quantity"}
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
HelperImages: {kubectl: string, wait: string, muster: string}

ClientConfig: {server: string, token: string, ca: string}
