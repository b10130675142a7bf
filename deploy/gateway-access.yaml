# The gateway's access to a member cluster. It can make no pod, and read no Secret or node.
apiVersion: v1
kind: Namespace
metadata: {name: muster-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: muster-gateway, namespace: muster-system}
---
# Kubernetes fills this with a token that lasts until the Secret is deleted.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: muster-gateway-token
  namespace: muster-system
  annotations: {kubernetes.io/service-account.name: muster-gateway}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: muster-gateway}
rules:
  - {apiGroups: [muster.dev], resources: [musterjobs], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [muster.dev], resources: [clusterreports], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  # Shells, forwarded ports, and code that is too large for ConfigMaps.
  - {apiGroups: [""], resources: [pods/exec, pods/portforward], verbs: [create, get]}
  # Copies of companions. It knows its own by their UIDs, and so needs to read none.
  - {apiGroups: [""], resources: [configmaps, secrets, services, serviceaccounts], verbs: [create, update, delete]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaimtemplates], verbs: [get, create, update, delete]}
  # It waits for the claim template that NVIDIA's controller makes of each.
  - {apiGroups: [resource.nvidia.com], resources: [computedomains], verbs: [list, create, delete]}
  # It makes no ServiceAccount that a binding is waiting for.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings, clusterrolebindings], verbs: [list]}
  # Claims that are companions, and those that jobs have made for themselves.
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list, watch, create, delete]}
  # The UID of kube-system is the cluster's identity. It makes teams' namespaces, and deletes only those.
  - {apiGroups: [""], resources: [namespaces], verbs: [get, create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: muster-gateway}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: muster-gateway}
subjects: [{kind: ServiceAccount, name: muster-gateway, namespace: muster-system}]
---
# The tails of logs, which the operator leaves for it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: muster-gateway, namespace: muster-system}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: muster-gateway, namespace: muster-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster-gateway}
subjects: [{kind: ServiceAccount, name: muster-gateway, namespace: muster-system}]
