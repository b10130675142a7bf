# Two workers with two GPUs each. It needs nothing but bash, so that it runs in the demo's clusters.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: hello
spec:
  pytorchReplicaSpecs:
    Master:
      template:
        metadata: &simulated
          annotations: {lab/run-for: 3s} # read only by simulated nodes
        spec:
          containers:
            - &pytorch
              name: pytorch
              image: bash
              imagePullPolicy: IfNotPresent
              command:
                - bash
                - -c
                - |
                  echo "rank $RANK of $WORLD_SIZE meets at $MASTER_ADDR:$MASTER_PORT"
                  for step in 1 2 3; do sleep 1; echo "step $step of 3"; done
    Worker:
      replicas: 2
      template:
        metadata: *simulated
        spec:
          containers:
            - <<: *pytorch
              resources:
                limits: {nvidia.com/gpu: 2}
