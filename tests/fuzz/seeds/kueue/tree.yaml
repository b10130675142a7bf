{apiVersion: kueue.x-k8s.io/v1beta1, kind: Cohort, metadata: {name: a}, spec: {parentName: b, fairSharing: {weight: 0.5}}}
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: ClusterQueue
metadata: {name: a}
spec:
  cohort: a
  stopPolicy: Hold
  namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [x]}]}
  resourceGroups: [{flavors: [{name: f, resources: [{name: cpu, nominalQuota: 9, borrowingLimit: 1}]}]}]
