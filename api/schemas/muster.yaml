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
  suspend: bool
  scheduling: Scheduling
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
DependsOn: {roles!: "[]string", any: bool}
SuccessPolicy: {role: string, when: enum(All|Any|First|Ended), count: int(0..)}
Rule:
  role: string
  event!: enum(PodFailed|PodEvicted|PodPending|RoleSucceeded|RoleFailed)
  exitCode: int(1..255)
  restarts: int(0..)
  after: duration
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
