{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {k: YQ==}, stringData: {l: b}}
---
{apiVersion: v1, kind: Service, metadata: {name: a, annotations: {a/b: c}}, spec: {type: NodePort, ports: [{port: 1}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}
