# training.kubedl.io/v1alpha1.
KubeDLReplicaSpec:
  $include: ReplicaSpec
  spotReplicaSpec: refuse(give the whole role a priority class and tolerations instead)
KubeDLRunPolicy:
  cleanPodPolicy: enum(None|Running|All)
  ttlSecondsAfterFinished: int(0..)
  activeDeadlineSeconds: int(1..)
  backoffLimit: int(0..)
  schedulingPolicy: KubeDLSchedulingPolicy
  cronPolicy: refuse(submit the job from a CronJob instead)
KubeDLSchedulingPolicy:
  minAvailable: int(1..)
  queue: string
  priorityClassName: string
  priority: ignore(set the annotation muster.dev/priority)
KubeDLSpec:
  $include: KubeDLRunPolicy
  runPolicy: KubeDLRunPolicy
  cacheBackend: refuse(mount the cached data as a volume instead)
  modelVersion: refuse(build the model's image in a step after the job instead)

KubeDLPyTorchJobSpec: {$include: KubeDLSpec, pytorchReplicaSpecs!: "{}KubeDLReplicaSpec"}
KubeDLTFJobSpec: {$include: KubeDLSpec, tfReplicaSpecs!: "{}KubeDLReplicaSpec", successPolicy: enum(AllWorkers)}
KubeDLXGBoostJobSpec: {$include: KubeDLSpec, xgbReplicaSpecs!: "{}KubeDLReplicaSpec"}
KubeDLMPIJobSpec:
  $include: KubeDLSpec
  mpiReplicaSpecs!: "{}KubeDLReplicaSpec"
  slotsPerWorker: int(1..)
  mainContainer: string
  mpiDistribution: enum(OpenMPI|IntelMPI|MPICH)
  gpus: &legacy refuse(describe the pods under mpiReplicaSpecs instead)
  gpusPerNode: *legacy
  processingUnits: *legacy
  processingUnitsPerNode: *legacy
  processingResourceType: *legacy
  launcherOnMaster: *legacy
  replicas: *legacy
  template: *legacy
