# Written by "make chart".
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: musterjobs.muster.dev
spec:
  group: muster.dev
  scope: Namespaced
  names:
    kind: MusterJob
    plural: musterjobs
    singular: musterjob
    shortNames:
    - mj
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: ".spec.replicas"
        statusReplicasPath: ".status.replicas"
        labelSelectorPath: ".status.selector"
    additionalPrinterColumns:
    - name: Kind
      type: string
      jsonPath: ".spec.origin.kind"
    - name: State
      type: string
      jsonPath: ".status.phase"
    - name: Reason
      type: string
      jsonPath: ".status.reason"
    - name: Restarts
      type: integer
      jsonPath: ".status.restarts"
    - name: Age
      type: date
      jsonPath: ".metadata.creationTimestamp"
    - name: Message
      type: string
      jsonPath: ".status.message"
      priority: 1
    schema:
      openAPIV3Schema:
        description: A training job in Muster's normal form.
        type: object
        required:
        - spec
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 63
          message: the name goes into a label, so it must be at most 63 characters
        - rule: '!has(self.spec.framework) || !(self.spec.framework in [''pytorch'', ''tensorflow'', ''xgboost'', ''jax'', ''paddle'', ''mpi'']) || self.metadata.name.matches(''^[a-z]([-a-z0-9]*[a-z0-9])?$'')'
          message: the job's Services are named after it, so the name must be a DNS-1035 label, starting with a letter
        properties:
          spec:
            x-kubernetes-validations:
            - rule: '!has(self.metrics) || has(self.replicas)'
              message: an autoscaler reads spec.replicas, so set it beside metrics
            type: object
            required:
            - roles
            properties:
              roles:
                type: array
                items:
                  type: object
                  required:
                  - name
                  - template
                  properties:
                    name:
                      type: string
                    template:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    replicas:
                      type: integer
                      minimum: 0
                      maximum: 10000
                    minReplicas:
                      type: integer
                      minimum: 0
                      maximum: 10000
                    maxReplicas:
                      type: integer
                      minimum: 0
                      maximum: 10000
                    minAvailable:
                      type: integer
                      minimum: 0
                      maximum: 10000
                    parallelism:
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    minSucceeded:
                      type: integer
                      minimum: 0
                      maximum: 10000
                    restartPolicy:
                      type: string
                      enum:
                      - Never
                      - OnFailure
                      - Always
                      - ExitCode
                    container:
                      type: string
                    port:
                      type: integer
                      minimum: 1
                      maximum: 65535
                    dependsOn:
                      type: object
                      properties:
                        roles:
                          type: array
                          items:
                            type: string
                        completed:
                          type: array
                          items:
                            type: string
                        any:
                          type: boolean
                    groups:
                      type: integer
                      minimum: 1
                      maximum: 1000
                    exclusiveTopology:
                      type: string
                    batch:
                      type: object
                      properties:
                        indexed:
                          type: boolean
                        workQueue:
                          type: boolean
                        backoffLimit:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        backoffLimitPerIndex:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        maxFailedIndexes:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        activeDeadlineSeconds:
                          type: integer
                          minimum: 1
                          maximum: 2147483647
                        podFailurePolicy:
                          type: object
                          required:
                          - rules
                          properties:
                            rules:
                              type: array
                              items:
                                type: object
                                required:
                                - action
                                properties:
                                  name:
                                    type: string
                                  action:
                                    type: string
                                    enum:
                                    - FailJob
                                    - FailIndex
                                    - Ignore
                                    - Count
                                  onExitCodes:
                                    type: object
                                    required:
                                    - operator
                                    - values
                                    properties:
                                      containerName:
                                        type: string
                                      operator:
                                        type: string
                                        enum:
                                        - In
                                        - NotIn
                                      values:
                                        type: array
                                        items:
                                          type: integer
                                  onPodConditions:
                                    type: array
                                    items:
                                      type: object
                                      required:
                                      - type
                                      properties:
                                        type:
                                          type: string
                                        status:
                                          type: string
                                          enum:
                                          - "True"
                                          - "False"
                                          - Unknown
                        successPolicy:
                          type: object
                          required:
                          - rules
                          properties:
                            rules:
                              type: array
                              items:
                                type: object
                                properties:
                                  succeededIndexes:
                                    type: string
                                  succeededCount:
                                    type: integer
                                    minimum: 1
                                    maximum: 2147483647
              framework:
                type: string
              options:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              origin:
                type: object
                required:
                - apiVersion
                - kind
                properties:
                  apiVersion:
                    type: string
                  kind:
                    type: string
              scaleRole:
                type: string
              leadRole:
                type: string
              replicas:
                type: integer
                minimum: 0
                maximum: 2147483647
              metrics:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              successPolicy:
                type: object
                properties:
                  role:
                    type: string
                  roles:
                    type: array
                    items:
                      type: string
                  when:
                    type: string
                    enum:
                    - All
                    - Any
                    - First
                    - Ended
                    - Complete
                  count:
                    type: integer
                    minimum: 0
                    maximum: 2147483647
              restartScope:
                type: string
                enum:
                - Gang
                - Pod
              rules:
                type: array
                items:
                  type: object
                  required:
                  - event
                  - action
                  properties:
                    role:
                      type: string
                    event:
                      type: string
                      enum:
                      - PodFailed
                      - PodEvicted
                      - PodPending
                      - RoleSucceeded
                      - RoleFailed
                      - GroupFailed
                    exitCode:
                      type: integer
                      minimum: 1
                      maximum: 255
                    restarts:
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    after:
                      type: string
                    reasons:
                      type: array
                      items:
                        type: string
                        enum:
                        - BackoffLimitExceeded
                        - DeadlineExceeded
                        - FailedIndexes
                        - MaxFailedIndexesExceeded
                        - PodFailurePolicy
                    messages:
                      type: array
                      items:
                        type: string
                    uncounted:
                      type: boolean
                    action:
                      type: string
                      enum:
                      - RestartPod
                      - RestartRole
                      - RestartJob
                      - SucceedJob
                      - FailJob
                      - Ignore
              backoffLimit:
                type: integer
                minimum: 0
                maximum: 2147483647
              containerRestartLimit:
                type: integer
                minimum: 0
                maximum: 2147483647
              activeDeadlineSeconds:
                type: integer
                minimum: 1
                maximum: 2147483647
              ttlSecondsAfterFinished:
                type: integer
                minimum: 0
                maximum: 2147483647
              cleanPodPolicy:
                type: string
                enum:
                - None
                - Running
                - All
              cleanAfterSeconds:
                type: integer
                minimum: 0
                maximum: 2147483647
              suspend:
                type: boolean
              scheduling:
                type: object
                properties:
                  queue:
                    type: string
                  priorityClassName:
                    type: string
                  minResources:
                    type: object
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                  timeoutSeconds:
                    type: integer
                    minimum: 1
                    maximum: 2147483647
              orders:
                type: object
                properties:
                  submitter:
                    type: string
                  epoch:
                    type: integer
                  resize:
                    type: integer
                  preferred:
                    type: string
                  nodes:
                    type: string
                  limits:
                    type: array
                    items:
                      type: integer
                  kept:
                    type: array
                    items:
                      type: integer
                  carried:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  hasCompanions:
                    type: boolean
                  copies:
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        owner:
                          type: string
                  saveTails:
                    type: boolean
                  check:
                    type: string
                  replaces:
                    type: boolean
                  profiles:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            properties:
              phase:
                type: string
                enum:
                - Queued
                - Provisioning
                - Starting
                - Running
                - Stopping
                - Suspended
                - Returned
                - Succeeded
                - Failed
              reason:
                type: string
              message:
                type: string
              observedGeneration:
                type: integer
              replicas:
                type: integer
                description: Live pods of the role that scales.
              selector:
                type: string
              convertedName:
                type: string
                description: What its children are named after, if not the job.
              admitted:
                type: boolean
                description: The gang holds its room.
              yielded:
                type: boolean
                description: It could not start and lets go of its room.
              round:
                type: integer
                description: Which start of the gang the current pods belong to.
              retries:
                type: integer
                description: Retries that it has spent.
              restarts:
                type: integer
                description: What backoffLimit bounds.
              recoveries:
                type: integer
                description: Restarts that were not the job's fault.
              recoveriesForgiven:
                type: integer
                description: Those that maxRecoveries no longer counts.
              startFailures:
                type: integer
                description: Times that a container could not be started.
              wholeRestarts:
                type: integer
                description: Times that all its groups started over.
              podsBound:
                type: boolean
                description: A pod of it has had a node.
              avoidedNodes:
                type: array
                items:
                  type: string
                description: Where a pod did not start or failed.
              failedOn:
                type: string
                description: The node of the pod that failed first.
              clearedAt:
                type: string
                format: date-time
                description: That node is blamed if the job still runs then.
              failsAnywhere:
                type: boolean
                description: It has failed on two nodes and so blames none.
              lastNodes:
                type: string
                description: Hashes of its nodes before a restart.
              gangScheduler:
                type: string
                enum:
                - muster
                - volcano
                - coscheduling
              startTime:
                type: string
                format: date-time
              completionTime:
                type: string
                format: date-time
              waitingSince:
                type: string
                format: date-time
              retryAt:
                type: string
                format: date-time
              cause:
                type: object
                description: Of the latest restart.
                properties:
                  reason:
                    type: string
                  message:
                    type: string
              failure:
                type: object
                description: Of the last pod that failed for good.
                properties:
                  reason:
                    type: string
                  message:
                    type: string
              awaitsPeers:
                type: boolean
                description: No pod is made until those that are starting have started.
              aftermath:
                type: object
                description: Until when failures of peers belong to the incident of this number, or to this node.
                properties:
                  of:
                    type: integer
                  node:
                    type: string
                  until:
                    type: string
                    format: date-time
              incidents:
                type: array
                description: The last 16, oldest first.
                items:
                  type: object
                  properties:
                    number:
                      type: integer
                    time:
                      type: string
                      format: date-time
                    attempt:
                      type: integer
                    reason:
                      type: string
                    culprit:
                      type: string
                      description: Job, Node, Cluster or Nobody.
                    node:
                      type: string
                    pods:
                      type: array
                      items:
                        type: string
                      description: Up to 16 of the pods that it explains.
                    podCount:
                      type: integer
                    message:
                      type: string
                    action:
                      type: string
                      description: What was done.
                    spent:
                      type: string
                      description: Retry, Recovery or Nothing.
                    advice:
                      type: string
                    recoveredAt:
                      type: string
                      format: date-time
              growth:
                type: object
                description: What the job has asked pools for.
                x-kubernetes-preserve-unknown-fields: true
              discardedPods:
                type: array
                items:
                  type: string
              roles:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    replicas:
                      type: integer
                      description: The size in force.
                    active:
                      type: integer
                    ready:
                      type: integer
                    succeeded:
                      type: integer
                    failed:
                      type: integer
                    holding:
                      type: integer
                      description: Pods that hold room, if not just the active ones.
                    stuck:
                      type: integer
                      description: Of those, the ones that will not stop.
                    requests:
                      type: object
                      description: The most that one of those asks for.
                      additionalProperties:
                        type: string
                    podChanges:
                      type: object
                      description: What admission does to its pods, as a dry run has shown.
                      x-kubernetes-preserve-unknown-fields: true
                    model:
                      type: string
                      description: Of its pods' accelerators.
                    gpuPart:
                      type: integer
                      description: The thousandths of a whole one that each is, if not all.
                    podCost:
                      type: integer
                      description: Of one pod for an hour, in millionths.
                    pricedShare:
                      type: integer
                      description: The thousandths of its pods that have a cost, if not all.
                    startedIndexes:
                      type: string
                    succeededIndexes:
                      type: string
                    failedIndexes:
                      type: string
                    retries:
                      type: integer
                      description: Of its pods under its batch policy.
                    failuresInARow:
                      type: integer
                      description: What the wait before a retry grows with.
                    indexRetries:
                      type: string
                      description: What is counted for each index, its retries first.
                    restarts:
                      type: integer
                      description: Times that it started over alone.
                    startTime:
                      type: string
                      format: date-time
              conditions:
                type: array
                items:
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    lastTransitionTime:
                      type: string
                      format: date-time
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterreports.muster.dev
spec:
  group: muster.dev
  scope: Cluster
  names:
    kind: ClusterReport
    plural: clusterreports
    singular: clusterreport
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Nodes
      type: integer
      jsonPath: ".status.nodes"
    - name: Operator
      type: string
      jsonPath: ".status.operatorVersion"
    - name: Heartbeat
      type: date
      jsonPath: ".status.heartbeat"
    schema:
      openAPIV3Schema:
        description: The room that this cluster has, as its operator last saw it.
        type: object
        properties:
          status:
            type: object
            properties:
              heartbeat:
                type: string
                format: date-time
              operatorVersion:
                type: string
              protocol:
                type: integer
                description: A gateway with another number sends this cluster no job.
              nodes:
                type: integer
              jobsVersion:
                type: string
                description: Every MusterJob up to this resource version is counted.
              serial:
                type: string
                description: Differs with each writing of the whole report.
              base:
                type: string
                description: The serial of the whole report that this one tells the changes to.
              gone:
                type: string
                description: The nodes there that those of this one replace.
              classes:
                type: array
                description: Alike nodes, and the room that each has free.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              stuckPods:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: Jobs' pods that will not stop.
              omittedLabels:
                type: array
                items:
                  type: string
              extendedResourceToleration:
                type: boolean
              objects:
                type: string
              priorities:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              webhooks:
                type: string
                description: Changes when the mutating webhooks for pods do.
              namespaces:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              runtimeClasses:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              pools:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              nodeHealth:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              gke:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              detail:
                type: object
                x-kubernetes-preserve-unknown-fields: true
