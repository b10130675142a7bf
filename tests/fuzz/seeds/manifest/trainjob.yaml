apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata: {name: r}
spec:
  mlPolicy: {numNodes: 2, mpi: {runLauncherAsNode: true, numProcPerNode: 2}}
  template:
    spec:
      replicatedJobs:
        - name: launcher
          template:
            metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}
            spec: {template: {spec: {containers: [{name: node, image: i}]}}}
        - {name: node, template: {spec: {template: {spec: {containers: [{name: node, image: i}]}}}}}
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata: {name: t}
spec:
  runtimeRef: {name: r, kind: TrainingRuntime}
  trainer: {numNodes: 3, env: [{name: A, value: b}], resourcesPerNode: {limits: {cpu: 2}}}
  podTemplateOverrides: [{targetJobs: [{name: node}], spec: {nodeSelector: {a: b}}}]
