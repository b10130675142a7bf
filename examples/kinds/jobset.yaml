# Two Jobs of two pods, each of which reaches the coordinator by its name. If one fails, all start over, twice at most.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: slices
spec:
  coordinator: {replicatedJob: slice}
  failurePolicy: {maxRestarts: 2}
  replicatedJobs:
    - name: slice
      replicas: 2
      template:
        spec:
          parallelism: 2
          completions: 2
          backoffLimit: 0
          template:
            metadata:
              annotations: {lab/run-for: 3s} # read only by simulated nodes
            spec:
              restartPolicy: Never
              containers:
                - name: main
                  image: bash
                  imagePullPolicy: IfNotPresent
                  env:
                    - name: COORDINATOR
                      valueFrom:
                        fieldRef: {fieldPath: "metadata.labels['jobset.sigs.k8s.io/coordinator']"}
                  command:
                    - bash
                    - -c
                    - |
                      if [ "$HOSTNAME" = "${COORDINATOR%.*}" ]; then
                        for peer in 1 2 3; do nc -l -p 7000 <<<welcome; done
                      else
                        until nc "$COORDINATOR" 7000 <<<"hello from $HOSTNAME" | grep welcome; do sleep 1; done
                      fi
