# Four indexes, two at a time. Exit code 3 gives up on one index alone, and three good ones are enough.
apiVersion: batch/v1
kind: Job
metadata:
  name: shards
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 2
  backoffLimitPerIndex: 1
  successPolicy:
    rules: [{succeededCount: 3}]
  podFailurePolicy:
    rules: [{action: FailIndex, onExitCodes: {operator: In, values: [3]}}]
  template:
    metadata:
      annotations: {lab/run-for: 3s} # read only by simulated nodes
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: bash
          imagePullPolicy: IfNotPresent
          command: [bash, -c, 'echo "shard $JOB_COMPLETION_INDEX"; [ "$JOB_COMPLETION_INDEX" != 1 ] || exit 3']
