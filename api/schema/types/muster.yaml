# What every manifest has, and the normal form that every kind is read into.
Manifest: {apiVersion: string, kind: string, metadata!: JobMeta, spec!: "{}drop", status: drop}
JobMeta:
  name: string
  generateName: string
  namespace: string
  labels: "{}string"
  annotations: "{}string"
  ownerReferences: ignore(the owner is not in the cluster that the job goes to)
  finalizers: ignore(nothing would remove them in the cluster that the job goes to)
  uid: drop
  resourceVersion: drop
  generation: drop
  creationTimestamp: drop
  deletionTimestamp: drop
  deletionGracePeriodSeconds: drop
  managedFields: drop
  selfLink: drop

MusterJobSpec:
  roles!: "[]Role"
  framework: string
  options: object
  origin: Origin
  scaleRole: string
  leadRole: string
  replicas: int(0..)
  metrics: "[]Metric"
  successPolicy: SuccessPolicy
  restartScope: enum(Gang|Pod)
  rules: "[]Rule"
  backoffLimit: int(0..)
  containerRestartLimit: int(0..)
  activeDeadlineSeconds: int(1..)
  ttlSecondsAfterFinished: int(0..)
  cleanPodPolicy: enum(None|Running|All)
  cleanAfterSeconds: int(0..)
  suspend: bool
  scheduling: Scheduling
  orders: Orders
# Only a gateway writes these. api/job/orders.h says what each means.
Orders:
  submitter: string
  epoch: int
  resize: int
  preferred: string
  nodes: string
  limits: "[]int"
  kept: "[]int"
  carried: object
  hasCompanions: bool
  copies: "{}OrderedCopy"
  saveTails: bool
  check: string
  replaces: bool
  profiles: "[]object"
OrderedCopy: {owner: string}
Origin: {apiVersion!: string, kind!: string}
Role:
  name!: string
  template!: PodTemplate
  replicas: int(0..10000)
  minReplicas: int(0..10000)
  maxReplicas: int(0..10000)
  minAvailable: int(0..10000)
  parallelism: int(0..)
  minSucceeded: int(0..10000)
  restartPolicy: enum(Never|OnFailure|Always|ExitCode)
  container: string
  port: int(1..65535)
  dependsOn: DependsOn
  groups: int(1..1000)
  exclusiveTopology: string
  batch: BatchPolicy
DependsOn: {roles: "[]string", completed: "[]string", any: bool}
BatchPolicy:
  indexed: bool
  workQueue: bool
  backoffLimit: int(0..)
  backoffLimitPerIndex: int(0..)
  maxFailedIndexes: int(0..)
  activeDeadlineSeconds: int(1..)
  podFailurePolicy: PodFailurePolicy
  successPolicy: BatchSuccessPolicy
SuccessPolicy: {role: string, roles: "[]string", when: enum(All|Any|First|Ended|Complete), count: int(0..)}
Rule:
  role: string
  event!: enum(PodFailed|PodEvicted|PodPending|RoleSucceeded|RoleFailed|GroupFailed)
  exitCode: int(1..255)
  restarts: int(0..)
  after: duration
  reasons: "[]enum(BackoffLimitExceeded|DeadlineExceeded|FailedIndexes|MaxFailedIndexesExceeded|PodFailurePolicy)"
  messages: "[]string"
  uncounted: bool
  action!: enum(RestartPod|RestartRole|RestartJob|SucceedJob|FailJob|Ignore)
Scheduling:
  queue: string
  priorityClassName: string
  minResources: "{}quantity"
  timeoutSeconds: int(1..)

# Each framework's spec.options.
NoOptions: {}
PyTorchOptions: {nprocPerNode: intOrString, rendezvous: Rendezvous}
Rendezvous:
  rdzvBackend: enum(c10d|etcd|etcd-v2|static)
  rdzvHost: string
  rdzvPort: int(1..65535)
  rdzvId: string
  rdzvConf: "[]RendezvousSetting"
  standalone: bool
  maxRestarts: int(0..)
RendezvousSetting: {key!: string, value!: string}
TensorFlowOptions: {sparse: bool}
XGBoostOptions: {ranksPerRole: bool}
MPIOptions:
  slotsPerWorker: int(1..)
  implementation: enum(OpenMPI|Intel|MPICH)
  runLauncherAsWorker: bool
  sshAuthMountPath: string
VolcanoOptions: {plugins: "{}[]string", volumes: "[]VolcanoVolume"}
BatchOptions: {indexed: bool}
JobSetOptions:
  subdomain: string
  noService: bool
  onlyReadyAddresses: bool
  coordinator: Coordinator
  groupNames: "{}string"
  claims: "[]JobSetClaim"
JobSetClaim: {name!: string, metadata: ClaimTemplateMeta, spec!: ClaimSpec, retained: bool}
TrainerOptions:
  $include: JobSetOptions
  runtime: object
  policy: enum(torch|mpi|jax|xgboost)
  trainerRole: string
  processes: string
  launcherIsNode: bool
  sshAuthMountPath: string
  envTargets: "[]EnvTarget"
RayOptions: {jobId: string, startParams: "{}{}string", headService: RayService}
RayService: {metadata: HeadServiceMeta, ports: "[]ServicePort"}
