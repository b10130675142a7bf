# Starts with one worker and grows to three as room allows. Try `muster scale elastic --replicas 1`.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: elastic
spec:
  elasticPolicy: {minReplicas: 1, maxReplicas: 4}
  pytorchReplicaSpecs:
    Worker:
      replicas: 3
      template:
        spec:
          containers:
            - name: pytorch
              image: bash
              imagePullPolicy: IfNotPresent
              command: [bash, -c, 'trap exit TERM; echo "$PET_NNODES nodes meet at $PET_RDZV_ENDPOINT"; sleep 3600 & wait']
              resources:
                limits: {nvidia.com/gpu: 1}
