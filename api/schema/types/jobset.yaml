# jobset.x-k8s.io/v1alpha2.
JobSetSpec:
  replicatedJobs!: "[]ReplicatedJob"
  network: JobSetNetwork
  coordinator: Coordinator
  successPolicy: JobSetSuccessPolicy
  failurePolicy: JobSetFailurePolicy
  startupPolicy: StartupPolicy
  volumeClaimPolicies: "[]VolumeClaimPolicy"
  suspend: bool
  managedBy: string
  ttlSecondsAfterFinished: int(0..)
ReplicatedJob:
  name!: string
  groupName: string
  replicas: int(0..1000)
  dependsOn: "[]JobDependency"
  template!: JobTemplate
JobDependency: {name!: string, status!: enum(Ready|Complete)}
JobTemplate: {metadata: TemplateMeta, spec!: BatchJobSpec}
TemplateMeta:
  labels: "{}string"
  annotations: "{}string"
  name: ignore(what is made from a template is named after the job)
  namespace: ignore(what is made from a template is in the job's namespace)
  finalizers: ignore(nothing would remove them)
  creationTimestamp: drop
JobSetNetwork: {enableDNSHostnames: bool, subdomain: string, publishNotReadyAddresses: bool}
Coordinator: {replicatedJob!: string, jobIndex: int(0..), podIndex: int(0..)}
JobSetSuccessPolicy: {operator!: enum(All|Any), targetReplicatedJobs: "[]string"}
JobSetFailurePolicy:
  maxRestarts: int(0..)
  restartStrategy: enum(Recreate|BlockingRecreate|InPlaceRestart)
  rules: "[]JobSetFailureRule"
JobSetFailureRule:
  name: string
  action!: enum(FailJobSet|RestartJobSet|RestartJobSetAndIgnoreMaxRestarts|RestartJob|RestartJobAndIgnoreMaxRestarts)
  targetReplicatedJobs: "[]string"
  onJobFailureReasons: "[]enum(BackoffLimitExceeded|DeadlineExceeded|FailedIndexes|MaxFailedIndexesExceeded|PodFailurePolicy)"
  onJobFailureMessagePatterns: "[]string"
StartupPolicy: {startupPolicyOrder!: enum(AnyOrder|InOrder)}
VolumeClaimPolicy: {templates: "[]ClaimTemplate", retentionPolicy: RetentionPolicy}
ClaimTemplate: {apiVersion: drop, kind: drop, status: drop, metadata!: ClaimTemplateMeta, spec!: ClaimSpec}
ClaimTemplateMeta: {$include: TemplateMeta, name!: string}
RetentionPolicy: {whenDeleted: enum(Delete|Retain)}
