# The gateway, in any one cluster. It makes its own certificate, whose CA is /data/ca.crt.
apiVersion: v1
kind: Namespace
metadata: {name: muster-system}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: muster-gateway, namespace: muster-system}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 10Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: muster-gateway, namespace: muster-system}
spec:
  selector: {app.kubernetes.io/name: muster-gateway}
  ports: [{name: https, port: 443, targetPort: 8443}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: muster-gateway, namespace: muster-system}
spec:
  # One process owns the store.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: &labels {app.kubernetes.io/name: muster-gateway}
  template:
    metadata: {labels: *labels}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      volumes: [{name: data, persistentVolumeClaim: {claimName: muster-gateway}}]
      containers:
        - name: gateway
          image: muster:0.2.0
          args: [gateway, --data=/data, "--listen=:8443", --tls-name=muster-gateway.muster-system.svc]
          ports: [{name: https, containerPort: 8443}]
          volumeMounts: [{name: data, mountPath: /data}]
          readinessProbe: {httpGet: {path: /readyz, port: 8443, scheme: HTTPS}, periodSeconds: 2}
          startupProbe: {httpGet: &health {path: /healthz, port: 8443, scheme: HTTPS}, periodSeconds: 2, failureThreshold: 150}
          livenessProbe: {httpGet: *health}
          resources: {requests: {cpu: 100m, memory: 64Mi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
