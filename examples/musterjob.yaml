# Muster's own format: a server, and two clients that start once it is ready and decide the job's success.
apiVersion: muster.dev/v1
kind: MusterJob
metadata:
  name: native
spec:
  successPolicy: {role: client}
  cleanPodPolicy: Running
  roles:
    - name: server
      template:
        spec:
          containers:
            - name: main
              image: bash
              imagePullPolicy: IfNotPresent
              command: [bash, -c, "trap exit TERM; sleep 3600 & wait"]
    - name: client
      replicas: 2
      dependsOn: {roles: [server]}
      template:
        metadata:
          annotations: {lab/run-for: 1s} # read only by simulated nodes
        spec:
          containers:
            - name: main
              image: bash
              imagePullPolicy: IfNotPresent
              command: [bash, -c, 'echo "$HOSTNAME, attempt $MUSTER_ATTEMPT"']
