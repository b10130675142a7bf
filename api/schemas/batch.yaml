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
  podFailurePolicy: refuse(write a MusterJob with rules instead)
  successPolicy: refuse(write a MusterJob with a successPolicy instead)
  backoffLimitPerIndex: refuse(set backoffLimit, which counts all indexes together)
  maxFailedIndexes: refuse(set backoffLimit, which counts all indexes together)
