# A runtime, which a team would store once, and a job that uses it. The nodes start once the data set is there.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata:
  name: shell
spec:
  mlPolicy: {torch: {}}
  template:
    spec:
      replicatedJobs:
        - name: dataset-initializer
          template:
            metadata:
              labels: {trainer.kubeflow.org/trainjob-ancestor-step: dataset-initializer}
            spec:
              template:
                metadata: &simulated
                  annotations: {lab/run-for: 3s} # read only by simulated nodes
                spec:
                  containers:
                    - name: dataset-initializer
                      image: bash
                      imagePullPolicy: IfNotPresent
                      command: [bash, -c, 'echo "fetching $STORAGE_URI"']
        - name: node
          dependsOn: [{name: dataset-initializer, status: Complete}]
          template:
            metadata:
              labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}
            spec:
              template:
                metadata: *simulated
                spec:
                  containers:
                    - {name: node, image: bash, imagePullPolicy: IfNotPresent}
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: tune
spec:
  runtimeRef: {kind: TrainingRuntime, name: shell}
  initializer:
    dataset: {storageUri: "s3://data/words"}
  trainer:
    numNodes: 2
    command: [bash, -c, 'echo "node $PET_NODE_RANK of $PET_NNODES meets at $PET_MASTER_ADDR"']
