apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {generateName: a-, annotations: {muster.dev/names: convert, muster.dev/failover-after: 1m}}
spec:
  plugins: {svc: [--disable-network-policy=true], ssh: [], mpi: [--master=m, --worker=w], pytorch: [--port=1]}
  policies: [{event: PodEvicted, action: RestartJob}]
  tasks:
    - {name: m, replicas: 1, dependsOn: {name: [w]}, template: &pod {spec: {hostPID: true, containers: [{name: c, image: i}]}}}
    - {name: w, replicas: 2, minAvailable: 1, template: *pod}
