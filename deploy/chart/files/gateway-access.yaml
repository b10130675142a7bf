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
  verbs:
  - get
  - list
- apiGroups:
  - ""
  resources:
  - pods/log
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - pods/exec
  - pods/portforward
  verbs:
  - create
  - get
- apiGroups:
  - ""
  resources:
  - configmaps
  - secrets
  - services
  - serviceaccounts
  verbs:
  - create
  - update
  - delete
- apiGroups:
  - resource.k8s.io
  resources:
  - resourceclaimtemplates
  verbs:
  - get
  - create
  - update
  - delete
- apiGroups:
  - resource.nvidia.com
  resources:
  - computedomains
  verbs:
  - list
  - create
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  - clusterrolebindings
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - list
  - watch
  - create
  - delete
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - create
  - delete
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: muster-gateway
  namespace: muster-system
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: muster-gateway
  namespace: muster-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: muster-gateway
subjects:
- kind: ServiceAccount
  name: muster-gateway
  namespace: muster-system
