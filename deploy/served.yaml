# One CRD version for each framework, from which `muster manifests crds --serve` makes small CRDs.
# The word in capitals stands for the kind's field of replica specs. Unknown fields are kept, so that the
# operator can name a misspelt one instead of running the job without it.
default: &kubeflow
  served: true
  subresources:
    status: {}
    scale:
      specReplicasPath: .spec.ROLES.Worker.replicas
      statusReplicasPath: .status.replicaStatuses.Worker.active
      labelSelectorPath: .status.replicaStatuses.Worker.selector
  additionalPrinterColumns:
    - {name: State, type: string, jsonPath: ".status.conditions[-1:].type"}
    - {name: Reason, type: string, jsonPath: ".status.conditions[-1:].reason"}
    - &age {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
  schema:
    openAPIV3Schema: &root
      type: object
      required: [spec]
      properties:
        status: &open {type: object, x-kubernetes-preserve-unknown-fields: true}
        spec:
          <<: *open
          required: [ROLES]
          properties:
            ROLES:
              type: object
              maxProperties: 8
              additionalProperties:
                <<: *open
                properties: {replicas: &count {type: integer, minimum: 0, maximum: 10000}}
            elasticPolicy:
              <<: *open
              properties: {maxReplicas: *count}
      x-kubernetes-validations:
        - rule: self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')
          message: the job's Services are named after it, so the name must be a DNS-1035 label, starting with a letter
        - rule: >-
            self.spec.ROLES.all(role, size(self.metadata.name) + size(role) + 2 + size(string(
            has(self.spec.ROLES[role].replicas) && self.spec.ROLES[role].replicas > 0
            ? self.spec.ROLES[role].replicas - 1 : 0)) <= 63)
          message: &too-long <job>-<role>-<index> must be at most 63 characters at the job's largest size; shorten the name
        - rule: >-
            !has(self.spec.elasticPolicy) || !has(self.spec.elasticPolicy.maxReplicas)
            || size(self.metadata.name) + size('-worker-') + size(string(self.spec.elasticPolicy.maxReplicas - 1)) <= 63
          message: *too-long

# These jobs make no Service.
mpi-exec:
  <<: *kubeflow
  schema:
    openAPIV3Schema:
      <<: *root
      x-kubernetes-validations:
        - &label
          rule: size(self.metadata.name) <= 63
          message: the name goes into a label, so it must be at most 63 characters

volcano:
  served: true
  subresources: {status: {}}
  additionalPrinterColumns:
    - {name: Status, type: string, jsonPath: .status.state.phase}
    - {name: Running, type: integer, jsonPath: .status.running}
    - *age
  schema:
    openAPIV3Schema:
      type: object
      required: [spec]
      properties:
        status: *open
        spec:
          <<: *open
          required: [tasks]
          properties:
            plugins:
              type: object
              maxProperties: 16
              additionalProperties: {type: array, items: {type: string}, default: []}
            tasks:
              type: array
              maxItems: 1000
              items:
                <<: *open
                properties:
                  name: {type: string, maxLength: 63, pattern: "^[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?$"}
                  replicas: *count
      x-kubernetes-validations:
        - *label
        - rule: >-
            !has(self.spec.plugins) || !['svc', 'pytorch', 'tensorflow', 'mpi', 'ray'].exists(p, p in self.spec.plugins)
            || (self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$') && self.spec.tasks.all(task,
            !has(task.name) || !has(task.replicas) || task.replicas == 0
            || size(self.metadata.name) + size(task.name) + 2 + size(string(task.replicas - 1)) <= 63))
          message: >-
            with the svc plugin, the name must be a DNS-1035 label, starting with a letter,
            and <job>-<task>-<index> at most 63 characters

jobset: &grouped
  served: true
  subresources: {status: {}}
  additionalPrinterColumns:
    - {name: State, type: string, jsonPath: ".status.conditions[-1:].type"}
    - {name: Reason, type: string, jsonPath: ".status.conditions[-1:].reason"}
    - *age
  schema:
    openAPIV3Schema:
      type: object
      required: [spec]
      properties: {spec: *open, status: *open}
      x-kubernetes-validations: [*label]

trainer: *grouped

ray:
  <<: *grouped
  additionalPrinterColumns:
    - {name: Job Status, type: string, jsonPath: .status.jobStatus}
    - {name: Deployment Status, type: string, jsonPath: .status.jobDeploymentStatus}
    - *age

# Of the objects that a kind's jobs name, such as a TrainJob's runtimes.
definition:
  served: true
  schema:
    openAPIV3Schema: {type: object, required: [spec], properties: {spec: *open}}
