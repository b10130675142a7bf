# ray.io/v1, of which v1alpha1 is a part.
RayJobSpec:
  entrypoint: string
  entrypointNumCpus: quantity
  entrypointNumGpus: quantity
  entrypointResources: string
  runtimeEnvYAML: string
  runtimeEnv: refuse(decode it from base64 and write it as runtimeEnvYAML)
  jobId: string
  metadata: "{}string"
  rayClusterSpec: RayClusterSpec
  clusterSelector: "{}string"
  submissionMode: enum(K8sJobMode|SidecarMode|HTTPMode|InteractiveMode)
  submitterPodTemplate: PodTemplate
  submitterConfig: SubmitterConfig
  shutdownAfterJobFinishes: bool
  ttlSecondsAfterFinished: int(0..)
  activeDeadlineSeconds: int(1..)
  preRunningDeadlineSeconds: ignore(the operator's gangTimeout and startTimeout bound the start)
  backoffLimit: int(0..)
  deletionStrategy: refuse(it needs KubeRay itself; use shutdownAfterJobFinishes and ttlSecondsAfterFinished)
  suspend: bool
  managedBy: string
SubmitterConfig: {backoffLimit: ignore(the submitter waits out a lost connection by itself)}
RayClusterSpec:
  rayVersion: string
  headGroupSpec!: HeadGroup
  workerGroupSpecs: "[]WorkerGroup"
  headServiceAnnotations: "{}string"
  enableInTreeAutoscaling: bool
  autoscalerOptions: ignore(there is no autoscaler; resize a group with `muster scale`)
  gcsFaultToleranceOptions: refuse(it needs KubeRay itself; remove it and a lost head starts the job over)
  authOptions: refuse(it needs KubeRay itself; set RAY_AUTH_MODE and RAY_AUTH_TOKEN in the head's container instead)
  tlsOptions: refuse(it needs KubeRay itself; mount certificates and set RAY_USE_TLS in the pods instead)
  networkPolicy: refuse(it needs KubeRay itself; have an admin apply a NetworkPolicy in the namespace)
  historyServerOptions: refuse(it needs KubeRay itself; `muster logs` keeps what the pods print)
  upgradeStrategy: ignore(the cluster of a job is never upgraded)
  suspend: ignore(set the RayJob's own suspend)
  managedBy: ignore(set the RayJob's own managedBy)
RayGroup: {template!: PodTemplate, rayStartParams: "{}string", resources: "{}quantity", labels: "{}string"}
HeadGroup:
  $include: RayGroup
  headService: HeadService
  serviceType: string
  enableIngress: bool
  ingressOptions: ignore(reach the dashboard with `muster port-forward`)
  replicas: ignore(a cluster has one head)
HeadService: {apiVersion: drop, kind: drop, status: drop, metadata: HeadServiceMeta, spec: ServiceSpec}
HeadServiceMeta: {$include: TemplateMeta, name: string}
WorkerGroup:
  $include: RayGroup
  groupName!: string
  replicas: int(0..10000)
  minReplicas: int(0..10000)
  maxReplicas: int(0..)
  numOfHosts: int(1..10000)
  suspend: bool
  priority: ignore(there is no autoscaler)
  idleTimeoutSeconds: ignore(there is no autoscaler)
  scaleStrategy: ignore(a group that shrinks loses its highest indexes)
