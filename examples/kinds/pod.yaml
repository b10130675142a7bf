# A job of one pod.
apiVersion: v1
kind: Pod
metadata:
  name: alone
  annotations: {lab/run-for: 3s} # read only by simulated nodes
spec:
  restartPolicy: Never
  containers:
    - name: main
      image: bash
      imagePullPolicy: IfNotPresent
      command: [bash, -c, 'echo "I am $HOSTNAME"']
