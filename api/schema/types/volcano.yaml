# batch.volcano.sh/v1alpha1.
VolcanoJobSpec:
  tasks!: "[]VolcanoTask"
  minAvailable: int(0..)
  minSuccess: int(1..)
  maxRetry: int(0..)
  policies: "[]VolcanoPolicy"
  plugins: "{}[]string"
  volumes: "[]VolcanoVolume"
  schedulerName: string
  queue: string
  priorityClassName: string
  ttlSecondsAfterFinished: int(0..)
  runningEstimate: ignore(Muster does not plan by run time)
  networkTopology: refuse(name a node label in the annotation muster.dev/topology instead)
VolcanoTask:
  name: string
  replicas: int(0..10000)
  minAvailable: int(0..10000)
  maxRetry: int(-1..)
  template!: PodTemplate
  policies: "[]VolcanoPolicy"
  dependsOn: VolcanoDependsOn
  topologyPolicy: enum(none|best-effort|restricted|single-numa-node)
  partitionPolicy: refuse(write each partition as a task of its own instead)
VolcanoDependsOn: {name: "[]string", iteration: enum(any|all)}
VolcanoPolicy:
  event: enum(*|PodFailed|PodEvicted|PodPending|TaskCompleted|TaskFailed|Unknown|JobUpdated)
  events: "[]enum(*|PodFailed|PodEvicted|PodPending|TaskCompleted|TaskFailed|Unknown|JobUpdated)"
  exitCode: int(1..255)
  timeout: duration
  action!: enum(RestartJob|RestartTask|RestartPod|CompleteJob|AbortJob|TerminateJob)
VolcanoVolume: {mountPath!: string, volumeClaimName: string, volumeClaim: object}
