# The operator of one cluster. It needs the CRDs of chart/crds; `muster manifests operator` prints both.
apiVersion: v1
kind: Namespace
metadata: {name: muster-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: muster-operator, namespace: muster-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: muster-operator}
rules:
  # Jobs. It deletes one only when its TTL ends; finalizers are for blockOwnerDeletion on their children.
  - {apiGroups: [muster.dev], resources: [musterjobs], verbs: [list, watch, delete]}
  - {apiGroups: [muster.dev], resources: [musterjobs/status], verbs: [patch]}
  - {apiGroups: [muster.dev], resources: [musterjobs/finalizers], verbs: [update]}
  - {apiGroups: [muster.dev], resources: [clusterreports], verbs: [get, create, patch]}
  # Room, and what admission does.
  - {apiGroups: [""], resources: [nodes, namespaces, limitranges, resourcequotas], verbs: [list, watch]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  # Where volumes and devices are.
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csidrivers, csinodes], verbs: [list, watch]}
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices, deviceclasses, resourceclaims, resourceclaimtemplates]
    verbs: [list, watch]
  # Its own Events, and the autoscaler's.
  - {apiGroups: [""], resources: [events], verbs: [create, list, watch]}
  # Children. It can make a Secret, but read none.
  - {apiGroups: [""], resources: [services, serviceaccounts, podtemplates], verbs: &own [list, watch, create, delete]}
  - {apiGroups: [""], resources: [pods, configmaps], verbs: &update [list, watch, create, delete, patch]}
  # It deletes no claim, but some clusters let only those who could take an owner off one.
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: *update}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: *own}
  - {apiGroups: [batch], resources: [jobs], verbs: *own}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: *update}
  - {apiGroups: [autoscaling.x-k8s.io], resources: [provisioningrequests], verbs: *own}
  - {apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io], resources: [podgroups], verbs: *update}
  # A v1 MPIJob's launcher enters its workers, and RBAC lets the operator grant only what it has itself.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: *update}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: *own}
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [create, get]}
  # The last lines of a pod that is about to go.
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: muster-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: muster-operator}
subjects: [{kind: ServiceAccount, name: muster-operator, namespace: muster-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: muster-operator, namespace: muster-system}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: muster-operator, namespace: muster-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster-operator}
subjects: [{kind: ServiceAccount, name: muster-operator, namespace: muster-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: muster-operator, namespace: muster-system}
spec:
  replicas: 2
  selector:
    matchLabels: &labels {app.kubernetes.io/name: muster-operator}
  template:
    metadata: {labels: *labels}
    spec:
      serviceAccountName: muster-operator
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 1, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: *labels}}}
      containers:
        - name: operator
          image: muster:0.2.0
          ports: [{name: http, containerPort: 8081}]
          args: [operator, "--listen=:8081"]
          readinessProbe: {httpGet: {path: /readyz, port: 8081}, periodSeconds: 2}
          livenessProbe: {httpGet: {path: /healthz, port: 8081}}
          resources: {requests: {cpu: 50m, memory: 64Mi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
