# Prometheus rules for the gateway's and the operators' metrics.
groups:
  - name: muster
    rules:
      - alert: MusterGatewayDown
        expr: absent(muster_store_writable)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No gateway is scraped. Running jobs go on, but none is taken or placed."}
      - alert: MusterStoreNotWritable
        expr: muster_store_writable == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The gateway refuses every change. Make room on its disk."}
      - alert: MusterClusterNotReady
        expr: muster_cluster_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Cluster {{ $labels.cluster }} takes no job. Run muster doctor."}
      - alert: MusterPodStuck
        expr: muster_cluster_stuck_pods > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A job's pod in {{ $labels.cluster }} will not stop. muster cluster list names it."}
      - alert: MusterNodeLeftOut
        expr: muster_cluster_marked_nodes{state="LeftOut"} > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A node of {{ $labels.cluster }} is left out for its faults. muster node list says which."}
      - alert: MusterRecoveryStuck
        expr: muster_recovering == 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Jobs from a backup wait for a cluster. Bring it back, or declare it lost."}
      - alert: MusterRequestsFailing
        expr: sum(rate(muster_http_replies_total{class="5xx"}[5m])) / sum(rate(muster_http_replies_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over 5% of requests fail."}
      - alert: MusterOperatorHasNoLeader
        expr: max without (instance, pod) (muster_operator_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No operator holds the Lease, so no pod is made or stopped."}
      - alert: MusterOperatorWritesFailing
        expr: rate(muster_operator_failed_reconciles_total[10m]) / rate(muster_operator_reconciles_total[10m]) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Most of an operator's passes fail. See its log."}
