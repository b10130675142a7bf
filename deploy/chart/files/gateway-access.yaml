# Written by "make chart".
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: muster-gateway
  namespace: muster-system
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: muster-gateway-token
  namespace: muster-system
  annotations:
    kubernetes.io/service-account.name: muster-gateway
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster-gateway
rules:
- apiGroups:
  - muster.dev
  resources:
  - musterjobs
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - muster.dev
  resources:
  - clusterreports
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  - pods/log
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster-gateway
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: muster-gateway
subjects:
- kind: ServiceAccount
  name: muster-gateway
  namespace: muster-system
