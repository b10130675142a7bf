# A Ray cluster that lasts as long as its job. It starts with one worker, and takes a second if there is room.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: survey
spec:
  entrypoint: python -c 'import ray; ray.init(); print(ray.cluster_resources())'
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    headGroupSpec:
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.54.0
              resources:
                limits: {cpu: 1, memory: 4Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 2
        minReplicas: 1
        maxReplicas: 4
        template:
          spec:
            containers:
              - name: ray
                image: rayproject/ray:2.54.0
                resources:
                  limits: {cpu: 4, memory: 8Gi, nvidia.com/gpu: 1}
