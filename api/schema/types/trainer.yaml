# trainer.kubeflow.org/v1alpha1. Its releases differ in how a job changes its runtime, and all their ways are here.
TrainJobSpec:
  runtimeRef!: RuntimeReference
  trainer: Trainer
  initializer: Initializers
  runtimePatches: "[]RuntimePatch"
  podTemplateOverrides: "[]PodTemplateOverride"
  podSpecOverrides: "[]PodSpecOverride"
  labels: "{}string"
  annotations: "{}string"
  suspend: bool
  managedBy: string
  activeDeadlineSeconds: int(1..)
RuntimeReference:
  name!: string
  apiGroup: enum(trainer.kubeflow.org)
  kind: enum(ClusterTrainingRuntime|TrainingRuntime)
Trainer:
  image: string
  command: "[]string"
  args: "[]string"
  env: "[]Variable"
  numNodes: int(1..10000)
  numProcPerNode: intOrString
  resourcesPerNode: Resources
Initializers: {dataset: Initializer, model: Initializer}
Initializer: {storageUri: string, env: "[]Variable", secretRef: Reference}
RuntimePatch: {manager!: string, time: drop, trainingRuntimeSpec: RuntimeSpecPatch}
RuntimeSpecPatch: {template: JobSetPatch}
JobSetPatch: {metadata: TemplateMeta, spec: JobSetSpecPatch}
JobSetSpecPatch: {replicatedJobs: "[]ReplicatedJobPatch"}
ReplicatedJobPatch: {name!: string, template: JobPatch}
JobPatch: {metadata: TemplateMeta, spec: JobSpecPatch}
JobSpecPatch: {template: PodPatch}
PodPatch: {metadata: TemplateMeta, spec: PodSpecPatch}
PodSpecPatch:
  serviceAccountName: string
  nodeSelector: "{}string"
  affinity: Affinity
  tolerations: "[]Toleration"
  volumes: "[]Volume"
  initContainers: "[]ContainerPatch"
  containers: "[]ContainerPatch"
  imagePullSecrets: "[]Reference"
  schedulingGates: "[]Reference"
  securityContext: PodSecurity
  terminationGracePeriodSeconds: int(0..)
ContainerPatch: {name!: string, env: "[]Variable", volumeMounts: "[]Mount", securityContext: ContainerSecurity}
PodTemplateOverride: {$include: PodPatch, targetJobs!: "[]TargetJob"}
PodSpecOverride: {$include: PodSpecPatch, targetJobs!: "[]TargetJob"}
TargetJob: {name!: string}

TrainingRuntime: {$include: Companion, spec!: RuntimeSpec}
ClusterTrainingRuntime: {$include: TrainingRuntime}
RuntimeSpec: {mlPolicy: MLPolicy, podGroupPolicy: PodGroupPolicy, template!: RuntimeTemplate}
# A job may supply the image, so the spec is checked apart.
RuntimeTemplate: {metadata: TemplateMeta, spec!: object}
MLPolicy:
  numNodes: int(1..10000)
  torch: TorchPolicy
  mpi: MPIPolicy
  jax: NoOptions
  xgboost: NoOptions
  flux: refuse(Flux's brokers are set up by Kubeflow Trainer itself; use the mpi policy)
TorchPolicy:
  numProcPerNode: intOrString
  envInjection: EnvInjection
  elasticPolicy: refuse(Kubeflow Trainer never ran it; write a PyTorchJob with an elasticPolicy)
EnvInjection: {targets: "[]EnvTarget"}
EnvTarget: {jobName!: string, containerNames!: "[]string"}
MPIPolicy:
  numProcPerNode: int(1..)
  mpiImplementation: enum(OpenMPI)
  sshAuthMountPath: string
  runLauncherAsNode: bool
PodGroupPolicy: {coscheduling: CoschedulingPolicy, volcano: VolcanoGroupPolicy}
CoschedulingPolicy: {scheduleTimeoutSeconds: ignore(Muster admits the gang itself and its operator's gangTimeout applies)}
VolcanoGroupPolicy: {networkTopology: ignore(give the job the annotation muster.dev/topology instead)}
