# batch/v1.
BatchJobSpec:
  template!: PodTemplate
  parallelism: int(0..10000)
  completions: int(0..10000)
  completionMode: enum(NonIndexed|Indexed)
  backoffLimit: int(0..)
  activeDeadlineSeconds: int(1..)
  ttlSecondsAfterFinished: int(0..)
  suspend: bool
  managedBy: string
  manualSelector: bool
  selector: object
  podReplacementPolicy: enum(TerminatingOrFailed|Failed)
  podFailurePolicy: PodFailurePolicy
  successPolicy: BatchSuccessPolicy
  backoffLimitPerIndex: int(0..)
  maxFailedIndexes: int(0..)
PodFailurePolicy: {rules!: "[]PodFailureRule"}
PodFailureRule:
  name: string
  action!: enum(FailJob|FailIndex|Ignore|Count)
  onExitCodes: OnExitCodes
  onPodConditions: "[]OnPodCondition"
OnExitCodes: {containerName: string, operator!: enum(In|NotIn), values!: "[]int"}
OnPodCondition: {type!: string, status: enum(True|False|Unknown)}
BatchSuccessPolicy: {rules!: "[]BatchSuccessRule"}
BatchSuccessRule: {succeededIndexes: string, succeededCount: int(1..)}
