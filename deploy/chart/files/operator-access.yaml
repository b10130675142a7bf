# Written by "make chart".
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: muster-operator
  namespace: muster-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster-operator
rules:
- apiGroups:
  - muster.dev
  resources:
  - musterjobs
  verbs:
  - list
  - watch
  - delete
- apiGroups:
  - muster.dev
  resources:
  - musterjobs/status
  verbs:
  - patch
- apiGroups:
  - muster.dev
  resources:
  - musterjobs/finalizers
  verbs:
  - update
- apiGroups:
  - muster.dev
  resources:
  - clusterreports
  verbs:
  - get
  - create
  - patch
- apiGroups:
  - ""
  resources:
  - nodes
  - namespaces
  - limitranges
  - resourcequotas
  verbs:
  - list
  - watch
- apiGroups:
  - node.k8s.io
  resources:
  - runtimeclasses
  verbs:
  - list
  - watch
- apiGroups:
  - scheduling.k8s.io
  resources:
  - priorityclasses
  verbs:
  - list
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingwebhookconfigurations
  verbs:
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - daemonsets
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - persistentvolumes
  verbs:
  - list
  - watch
- apiGroups:
  - storage.k8s.io
  resources:
  - storageclasses
  - csidrivers
  - csinodes
  verbs:
  - list
  - watch
- apiGroups:
  - resource.k8s.io
  resources:
  - resourceslices
  - deviceclasses
  - resourceclaims
  - resourceclaimtemplates
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - services
  - serviceaccounts
  - podtemplates
  verbs:
  - list
  - watch
  - create
  - delete
- apiGroups:
  - ""
  resources:
  - pods
  - configmaps
  verbs:
  - list
  - watch
  - create
  - delete
  - patch
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - list
  - watch
  - create
  - delete
  - patch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
- apiGroups:
  - networking.k8s.io
  resources:
  - networkpolicies
  verbs:
  - list
  - watch
  - create
  - delete
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - list
  - watch
  - create
  - delete
- apiGroups:
  - autoscaling
  resources:
  - horizontalpodautoscalers
  verbs:
  - list
  - watch
  - create
  - delete
  - patch
- apiGroups:
  - autoscaling.x-k8s.io
  resources:
  - provisioningrequests
  verbs:
  - list
  - watch
  - create
  - delete
- apiGroups:
  - scheduling.volcano.sh
  - scheduling.x-k8s.io
  resources:
  - podgroups
  verbs:
  - list
  - watch
  - create
  - delete
  - patch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  verbs:
  - list
  - watch
  - create
  - delete
  - patch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  verbs:
  - list
  - watch
  - create
  - delete
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - pods/exec
  verbs:
  - create
  - get
- apiGroups:
  - ""
  resources:
  - pods/log
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: muster-operator
subjects:
- kind: ServiceAccount
  name: muster-operator
  namespace: muster-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: muster-operator
  namespace: muster-system
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - create
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: muster-operator
  namespace: muster-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: muster-operator
subjects:
- kind: ServiceAccount
  name: muster-operator
  namespace: muster-system
