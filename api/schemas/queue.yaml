# Queues: Muster's own, and scheduling.volcano.sh/v1beta1.
QueueManifest: {apiVersion!: string, kind!: string, metadata!: QueueMeta, spec: object, status: object}

QueueMeta:
  $include: JobMeta
  name!: string
  generateName: refuse(jobs refer to a queue by name, so give it one)
  namespace: ignore(a queue belongs to the whole fleet)
  ownerReferences: drop
  finalizers: drop

QueueSpec:
  parent: string
  cap: "{}quantity"
  modelCaps: "{}int(0..)"
  guarantee: "{}quantity"
  weight: int(1..65535)
  reclaimable: bool
  state: enum(Open|Closed)
  namespaces: "[]string"
  maxPriority: int(0..)

QueueSettings: {$include: QueueSpec, name!: string}

VolcanoQueueSpec:
  parent: string
  capability: "{}quantity"
  deserved: "{}quantity"
  guarantee: VolcanoGuarantee
  weight: int(0..65535)
  reclaimable: bool
  priority: ignore(queues take turns by guarantee and weight)
  dequeueStrategy: ignore(a job that does not fit is passed over until it gets a reservation)
  affinity: ignore(give the jobs a nodeSelector instead)
  extendClusters: ignore(a queue spans every cluster)
  type: ignore(there is one type of queue)

VolcanoGuarantee: {resource: "{}quantity"}
