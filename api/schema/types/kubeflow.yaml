# kubeflow.org/v1, as of the training operator 1.9, and the MPI operator's kubeflow.org/v2beta1.
ReplicaSpec:
  replicas: int(0..10000)
  restartPolicy: enum(Never|OnFailure|Always|ExitCode)
  template!: PodTemplate
RunPolicy:
  cleanPodPolicy: enum(None|Running|All)
  ttlSecondsAfterFinished: int(0..)
  activeDeadlineSeconds: int(1..)
  backoffLimit: int(0..)
  suspend: bool
  managedBy: string
  schedulingPolicy: SchedulingPolicy
SchedulingPolicy:
  minAvailable: int(1..)
  queue: string
  minResources: "{}quantity"
  priorityClass: string
  scheduleTimeoutSeconds: int(1..)
# Older files put the run policy straight under spec.
KubeflowSpec: {$include: RunPolicy, runPolicy: RunPolicy}

ElasticBounds: {minReplicas: int(1..10000), maxReplicas: int(1..10000), metrics: "[]Metric"}
PyTorchElasticPolicy:
  $include: Rendezvous
  minReplicas: int(1..10000)
  maxReplicas: int(1..10000)
  metrics: "[]Metric"
  nProcPerNode: int(1..)
PaddleElasticPolicy:
  $include: ElasticBounds
  maxRestarts: ignore(set runPolicy.backoffLimit)

PyTorchJobSpec:
  $include: KubeflowSpec
  pytorchReplicaSpecs!: "{}ReplicaSpec"
  nprocPerNode: intOrString
  elasticPolicy: PyTorchElasticPolicy
TFJobSpec:
  $include: KubeflowSpec
  tfReplicaSpecs!: "{}ReplicaSpec"
  successPolicy: enum(AllWorkers)
  enableDynamicWorker: bool
XGBoostJobSpec: {$include: KubeflowSpec, xgbReplicaSpecs!: "{}ReplicaSpec"}
JAXJobSpec: {$include: KubeflowSpec, jaxReplicaSpecs!: "{}ReplicaSpec"}
PaddleJobSpec: {$include: KubeflowSpec, paddleReplicaSpecs!: "{}ReplicaSpec", elasticPolicy: PaddleElasticPolicy}
MPIJobSpec:
  $include: KubeflowSpec
  mpiReplicaSpecs!: "{}ReplicaSpec"
  slotsPerWorker: int(1..)
  mainContainer: string
MPIJobV2Spec:
  $include: KubeflowSpec
  mpiReplicaSpecs!: "{}ReplicaSpec"
  slotsPerWorker: int(1..)
  runLauncherAsWorker: bool
  sshAuthMountPath: string
  launcherCreationPolicy: enum(AtStartup|WaitForWorkersReady)
  mpiImplementation: enum(OpenMPI|Intel|MPICH)
