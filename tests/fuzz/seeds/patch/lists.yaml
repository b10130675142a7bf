kind: Job
metadata: {finalizers: [a], managedFields: [{manager: one, operation: Apply, fieldsV1: {"f:spec": {"f:containers": {}}}}]}
spec: {containers: [{name: a, ports: [{containerPort: 1}]}, {name: b}], volumes: [{name: v, emptyDir: {}}]}
---
strategic: true
metadata: {$deleteFromPrimitiveList/finalizers: [a]}
spec: {$setElementOrder/containers: [{name: b}, {name: a}], volumes: [{name: v, $retainKeys: [name]}, {$patch: replace}]}
---
{manager: kubectl, metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}"}}}
---
{manager: one, force: true, spec: {containers: [{name: c, env: null}, {name: a}]}}
