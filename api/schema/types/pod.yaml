# Kubernetes 1.34's pod template and HPA metric. They are open, since a cluster may be newer than this list.
PodTemplate: {$open: true, metadata: PodMeta, spec!: PodSpec}
PodMeta:
  $open: true
  labels: "{}string"
  annotations: "{}string"
  finalizers: "[]string"
  name: ignore(pods are named <job>-<role>-<index>)
  generateName: ignore(pods are named <job>-<role>-<index>)
  namespace: ignore(pods run in their job's namespace)
  ownerReferences: ignore(pods are owned by their job)
  creationTimestamp: drop
PodSpec:
  $open: true
  containers!: "[]Container"
  initContainers: "[]Container"
  ephemeralContainers: refuse(Kubernetes adds these only to a running pod)
  volumes: "[]Volume"
  restartPolicy: enum(Always|OnFailure|Never)
  terminationGracePeriodSeconds: int(0..)
  activeDeadlineSeconds: int(1..)
  dnsPolicy: enum(ClusterFirst|ClusterFirstWithHostNet|Default|None)
  dnsConfig: DNSConfig
  nodeName: string
  nodeSelector: "{}string"
  affinity: Affinity
  tolerations: "[]Toleration"
  topologySpreadConstraints: "[]object"
  schedulerName: string
  schedulingGates: "[]Reference"
  priorityClassName: string
  priority: int
  preemptionPolicy: string
  runtimeClassName: string
  overhead: "{}quantity"
  resources: Resources
  resourceClaims: "[]object"
  serviceAccountName: string
  serviceAccount: string
  automountServiceAccountToken: bool
  imagePullSecrets: "[]Reference"
  securityContext: PodSecurity
  hostNetwork: bool
  hostPID: bool
  hostIPC: bool
  hostUsers: bool
  shareProcessNamespace: bool
  hostname: string
  hostnameOverride: string
  subdomain: string
  setHostnameAsFQDN: bool
  hostAliases: "[]object"
  readinessGates: "[]object"
  enableServiceLinks: bool
  os: Reference
Reference: {$open: true, name: string}
DNSConfig: {$open: true, nameservers: "[]string", searches: "[]string", options: "[]object"}

Container:
  $open: true
  name!: string
  image!: string
  imagePullPolicy: enum(Always|IfNotPresent|Never)
  command: "[]string"
  args: "[]string"
  workingDir: string
  ports: "[]Port"
  env: "[]Variable"
  envFrom: "[]VariableSet"
  resources: Resources
  resizePolicy: "[]object"
  restartPolicy: string
  restartPolicyRules: "[]object"
  volumeMounts: "[]Mount"
  volumeDevices: "[]object"
  livenessProbe: Probe
  readinessProbe: Probe
  startupProbe: Probe
  lifecycle: Lifecycle
  terminationMessagePath: string
  terminationMessagePolicy: string
  securityContext: ContainerSecurity
  stdin: bool
  stdinOnce: bool
  tty: bool
Resources: {$open: true, limits: "{}quantity", requests: "{}quantity", claims: "[]object"}
Port:
  $open: true
  name: string
  containerPort!: int(1..65535)
  hostPort: int(0..65535)
  hostIP: string
  protocol: enum(TCP|UDP|SCTP)
Variable: {$open: true, name!: string, value: string, valueFrom: VariableSource}
VariableSource:
  $open: true
  fieldRef: object
  resourceFieldRef: object
  configMapKeyRef: KeyReference
  secretKeyRef: KeyReference
  fileKeyRef: object
KeyReference: {$open: true, name: string, key!: string, optional: bool}
VariableSet: {$open: true, prefix: string, configMapRef: OptionalReference, secretRef: OptionalReference}
OptionalReference: {$open: true, name: string, optional: bool}
Mount:
  $open: true
  name!: string
  mountPath!: string
  readOnly: bool
  recursiveReadOnly: string
  subPath: string
  subPathExpr: string
  mountPropagation: string
Handler: {$open: true, exec: object, httpGet: object, tcpSocket: object, grpc: object, sleep: object}
Lifecycle: {$open: true, postStart: Handler, preStop: Handler, stopSignal: string}
Probe:
  $include: Handler
  initialDelaySeconds: int
  timeoutSeconds: int
  periodSeconds: int
  successThreshold: int
  failureThreshold: int
  terminationGracePeriodSeconds: int

Security:
  $open: true
  runAsUser: int
  runAsGroup: int
  runAsNonRoot: bool
  seLinuxOptions: object
  windowsOptions: object
  seccompProfile: object
  appArmorProfile: object
PodSecurity:
  $include: Security
  fsGroup: int
  fsGroupChangePolicy: string
  supplementalGroups: "[]int"
  supplementalGroupsPolicy: string
  seLinuxChangePolicy: string
  sysctls: "[]object"
ContainerSecurity:
  $include: Security
  capabilities: Capabilities
  privileged: bool
  readOnlyRootFilesystem: bool
  allowPrivilegeEscalation: bool
  procMount: string
Capabilities: {$open: true, add: "[]string", drop: "[]string"}

Volume:
  $open: true
  name!: string
  emptyDir: EmptyDir
  hostPath: HostPath
  persistentVolumeClaim: ClaimReference
  configMap: ConfigMapVolume
  secret: SecretVolume
  awsElasticBlockStore: object
  azureDisk: object
  azureFile: object
  cephfs: object
  cinder: object
  csi: object
  downwardAPI: object
  ephemeral: object
  fc: object
  flexVolume: object
  flocker: object
  gcePersistentDisk: object
  gitRepo: object
  glusterfs: object
  image: object
  iscsi: object
  nfs: object
  photonPersistentDisk: object
  portworxVolume: object
  projected: object
  quobyte: object
  rbd: object
  scaleIO: object
  storageos: object
  vsphereVolume: object
EmptyDir: {$open: true, medium: string, sizeLimit: quantity}
HostPath: {$open: true, path!: string, type: string}
ClaimReference: {$open: true, claimName!: string, readOnly: bool}
ConfigMapVolume: {$open: true, name: string, items: "[]object", defaultMode: int(0..511), optional: bool}
SecretVolume: {$open: true, secretName: string, items: "[]object", defaultMode: int(0..511), optional: bool}

Toleration:
  $open: true
  key: string
  operator: enum(Equal|Exists|Gt|Lt)
  value: string
  effect: enum(NoSchedule|PreferNoSchedule|NoExecute)
  tolerationSeconds: int
Affinity: {$open: true, nodeAffinity: NodeAffinity, podAffinity: PodAffinity, podAntiAffinity: PodAffinity}
NodeAffinity:
  $open: true
  requiredDuringSchedulingIgnoredDuringExecution: NodeSelector
  preferredDuringSchedulingIgnoredDuringExecution: "[]object"
PodAffinity:
  $open: true
  requiredDuringSchedulingIgnoredDuringExecution: "[]object"
  preferredDuringSchedulingIgnoredDuringExecution: "[]object"
NodeSelector: {$open: true, nodeSelectorTerms!: "[]NodeTerm"}
NodeTerm: {$open: true, matchExpressions: "[]NodeRequirement", matchFields: "[]NodeRequirement"}
NodeRequirement:
  $open: true
  key!: string
  operator!: enum(In|NotIn|Exists|DoesNotExist|Gt|Lt)
  values: "[]string"

Metric:
  $open: true
  type!: enum(Resource|ContainerResource|Pods|Object|External)
  resource: ResourceMetric
  containerResource: ResourceMetric
  pods: object
  object: object
  external: object
ResourceMetric: {$open: true, name!: string, container: string, target!: MetricTarget}
MetricTarget:
  $open: true
  type!: enum(Utilization|Value|AverageValue)
  averageUtilization: int(1..)
  averageValue: quantity
  value: quantity
