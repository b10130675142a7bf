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
HelperImages: {kubectl: string, wait: string}

ClientConfig: {server: string, token: string, ca: string}
