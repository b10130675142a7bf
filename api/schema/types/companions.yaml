# The objects that may come with a job.
Companion: {apiVersion: string, kind: string, metadata!: JobMeta, status: drop}
ConfigMap: {$include: Companion, data: "{}string", binaryData: "{}string", immutable: bool}
# A message about a mistyped value would quote it, so api/objects/companion.c checks these.
Secret: {$include: Companion, type: string, data: object, stringData: object, immutable: bool}
Service: {$include: Companion, spec!: ServiceSpec}
ServiceSpec:
  type: enum(ClusterIP|NodePort|LoadBalancer|ExternalName)
  selector: "{}string"
  ports: "[]ServicePort"
  clusterIP: string
  clusterIPs: "[]string"
  externalIPs: "[]string"
  externalName: string
  externalTrafficPolicy: string
  internalTrafficPolicy: string
  healthCheckNodePort: int
  ipFamilies: "[]string"
  ipFamilyPolicy: string
  loadBalancerIP: string
  loadBalancerClass: string
  loadBalancerSourceRanges: "[]string"
  allocateLoadBalancerNodePorts: bool
  publishNotReadyAddresses: bool
  sessionAffinity: string
  sessionAffinityConfig: object
  trafficDistribution: string
ServicePort:
  port!: int(1..65535)
  name: string
  protocol: enum(TCP|UDP|SCTP)
  appProtocol: string
  targetPort: intOrString
  nodePort: int(0..65535)
PersistentVolumeClaim: {$include: Companion, spec!: ClaimSpec}
ClaimSpec:
  accessModes!: "[]enum(ReadWriteOnce|ReadOnlyMany|ReadWriteMany|ReadWriteOncePod)"
  resources!: ClaimResources
  storageClassName: string
  volumeAttributesClassName: string
  volumeMode: enum(Filesystem|Block)
  volumeName: string
  selector: object
  dataSource: object
  dataSourceRef: object
ClaimResources: {requests!: "{}quantity", limits: "{}quantity"}
ServiceAccount:
  $include: Companion
  automountServiceAccountToken: bool
  imagePullSecrets: "[]Reference"
  secrets: "[]object"
ResourceClaimTemplate: {$include: Companion, spec!: ClaimTemplateSpec}
ClaimTemplateSpec: {metadata: object, spec!: object}
ComputeDomain: {$include: Companion, spec!: ComputeDomainSpec}
ComputeDomainSpec: {channel!: ComputeDomainChannel, numNodes: int(0..2147483647)}
ComputeDomainChannel: {resourceClaimTemplate!: ComputeDomainTemplate, allocationMode: enum(Single|All)}
ComputeDomainTemplate: {name!: string}
Profile: {$include: Companion, spec!: ProfileSpec}
ProfileSpec:
  nodeSelector: "{}string"
  namespaces: "[]string"
  when: enum(Always|MultiNode|Asked)
  pod: ProfilePod
  container: ProfileContainer
ProfilePod: {metadata: ProfileMeta, spec: ProfilePodSpec}
ProfileMeta: {labels: "{}string", annotations: "{}string"}
ProfilePodSpec:
  containers: "[]Container"
  initContainers: "[]Container"
  volumes: "[]Volume"
  tolerations: "[]Toleration"
  imagePullSecrets: "[]Reference"
  hostNetwork: bool
  hostIPC: bool
  dnsPolicy: enum(ClusterFirst|ClusterFirstWithHostNet|Default|None)
  nodeSelector: refuse(a profile has its own; move it to spec.nodeSelector)
TypedHostPath: {path: string, type: enum(DirectoryOrCreate|Directory|FileOrCreate|File|Socket|CharDevice|BlockDevice)}
ProfileContainer: {env: "[]Variable", volumeMounts: "[]Mount", securityContext: ContainerSecurity, resources: ProfileResources}
ProfileResources: {limits: "{}quantity", requests: "{}quantity"}
