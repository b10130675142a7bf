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
  maxRunTime: duration
  shareBy: enum(Age|Submitter)
  usageHalfLife: duration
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

# Those of Kueue's objects that a gateway keeps. cli/submit/kueue.c turns the others into queues.
LocalQueue: {$include: Companion, spec!: LocalQueueSpec}
LocalQueueSpec:
  clusterQueue!: string
  stopPolicy: enum(None|Hold|HoldAndDrain)
  fairSharing: ignore(jobs of one queue take turns by priority and age)
WorkloadPriorityClass: {$include: Companion, value!: int(-2147483648..), description: string}

ClusterQueueSpec:
  cohort: string
  cohortName: string
  resourceGroups: "[]ResourceGroup"
  namespaceSelector: NamespaceSelector
  queueingStrategy: enum(StrictFIFO|BestEffortFIFO)
  stopPolicy: enum(None|Hold|HoldAndDrain)
  fairSharing: FairSharing
  preemption: ignore(a queue always takes back its guarantee and a higher priority always preempts within it)
  flavorFungibility: ignore(a job goes to the cheapest nodes that suit it)
  admissionChecks: ignore(Muster itself chooses the cluster and grows its pools)
  admissionChecksStrategy: ignore(Muster itself chooses the cluster and grows its pools)
  admissionScope: ignore(jobs of one queue take turns by priority and age)
  concurrentAdmissionPolicy: ignore(a job is placed once at a time)
CohortSpec: {parent: string, parentName: string, resourceGroups: "[]ResourceGroup", fairSharing: FairSharing}
ResourceGroup: {coveredResources: "[]string", flavors!: "[]FlavorQuotas"}
FlavorQuotas: {name!: string, resources!: "[]ResourceQuota"}
ResourceQuota:
  name!: string
  nominalQuota!: quantity
  borrowingLimit: quantity
  lendingLimit: ignore(all of a guarantee is lent while it is idle and taken back when it is needed)
FairSharing: {weight: quantity}
NamespaceSelector: {matchLabels: "{}string", matchExpressions: "[]NodeRequirement"}
ResourceFlavorSpec:
  nodeLabels: "{}string"
  nodeTaints: ignore(each node's own taints decide)
  tolerations: "[]Toleration"
  topologyName: ignore(the levels are the operator's topologyLevels)
