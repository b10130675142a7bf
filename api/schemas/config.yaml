# Config files and request bodies.
GatewayConfig: {clusters: "[]ConfiguredCluster"}
ConfiguredCluster: {name!: string, kubeconfig!: string, context: string, labels: "{}string"}
ClusterRequest: {name!: string, kubeconfig!: string, context: string, labels: "{}string"}
ScaleRequest: {replicas!: int(0..), role: string}

OperatorConfig:
  gangTimeout: duration
  nodeLostAfter: duration
  maxRecoveries: int(0..)
  coschedulingName: string
  poolLabel: string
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
