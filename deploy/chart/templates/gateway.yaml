{{- if .Values.gateway.enabled }}
{{- $gateway := .Values.gateway }}
{{- $context := dict "root" . "part" $gateway }}
{{- $shared := $gateway.storeSecret }}
{{- if and $shared (not (and $gateway.keySecret $gateway.config.blobs)) }}
{{- fail "gateway.storeSecret needs gateway.keySecret, and a bucket in gateway.config.blobs" }}
{{- end }}
{{- if not $shared }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: muster-gateway
  namespace: muster-system
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ $gateway.storage }}}}
  {{- with $gateway.storageClass }}
  storageClassName: {{ . }}
  {{- end }}
---
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: muster-gateway, namespace: muster-system}
data:
  config.yaml: {{ toJson $gateway.config | quote }}
---
apiVersion: v1
kind: Service
metadata: {name: muster-gateway, namespace: muster-system, annotations: {{ toJson $gateway.serviceAnnotations }}}
spec:
  type: {{ $gateway.serviceType }}
  selector: {app.kubernetes.io/name: muster-gateway}
  ports: [{name: https, port: 443, targetPort: 8443}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: muster-gateway, namespace: muster-system}
spec:
  {{- if $shared }}
  # Only the leader is ready. So the standby is replaced first, and takes the lead by its higher generation.
  replicas: 2
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  {{- else }}
  # One process owns the store.
  replicas: 1
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {app.kubernetes.io/name: muster-gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: muster-gateway}
      annotations: {muster.dev/hash: {{ toJson $gateway.config | sha256sum | quote }}}
    spec:
      automountServiceAccountToken: false
      {{- include "muster.pod" $context | nindent 6 }}
      {{- if $shared }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: muster-gateway}}
      {{- end }}
      volumes:
        - {name: data, {{ if $shared }}emptyDir: {}{{ else }}persistentVolumeClaim: {claimName: muster-gateway}{{ end }}}
        - {name: config, configMap: {name: muster-gateway}}
        {{- with $gateway.tlsSecret }}
        - {name: tls, secret: {secretName: {{ . }}}}
        {{- end }}
        {{- with $gateway.keySecret }}
        - {name: key, secret: {secretName: {{ . }}}}
        {{- end }}
      containers:
        - name: gateway
          {{- include "muster.container" $context | nindent 10 }}
          args:
            - gateway
            - --data=/data
            - --listen=:8443
            - --config=/etc/muster/config.yaml
            {{- if $gateway.tlsSecret }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- else }}
            {{- range prepend $gateway.tlsNames "muster-gateway.muster-system.svc" }}
            - --tls-name={{ . }}
            {{- end }}
            {{- end }}
            {{- if $gateway.keySecret }}
            - --key-file=/key/key
            {{- end }}
            {{- if $shared }}
            - --store=$(STORE_URL)
            - --generation={{ .Release.Revision }}
          envFrom: [{secretRef: {name: {{ $shared }}}}]
            {{- end }}
          ports: [{name: https, containerPort: 8443}]
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/muster}
            {{- if $gateway.tlsSecret }}
            - {name: tls, mountPath: /tls}
            {{- end }}
            {{- if $gateway.keySecret }}
            - {name: key, mountPath: /key}
            {{- end }}
          readinessProbe: {httpGet: {path: /readyz, port: 8443, scheme: HTTPS}, periodSeconds: 2}
          startupProbe: {httpGet: {path: /healthz, port: 8443, scheme: HTTPS}, periodSeconds: 2, failureThreshold: 150}
          livenessProbe: {httpGet: {path: /healthz, port: 8443, scheme: HTTPS}}
{{- end }}
