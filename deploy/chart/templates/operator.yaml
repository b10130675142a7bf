{{- if ne .Release.Namespace "muster-system" }}
{{- fail "install with --namespace muster-system: the operators' Lease is there, and it takes no job" }}
{{- end }}
{{- if .Values.operator.enabled }}
{{- $context := dict "root" . "part" .Values.operator }}
{{ .Files.Get "files/operator-access.yaml" }}
{{ .Files.Get "files/gateway-access.yaml" }}
{{- if .Values.operator.serve }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: muster-operator-serve}
rules:
  {{- range .Values.operator.serve }}
  {{- $kind := splitn "." 2 . }}
  - {apiGroups: [{{ $kind._1 }}], resources: [{{ $kind._0 }}], verbs: [list, watch, patch, delete]}
  - {apiGroups: [{{ $kind._1 }}], resources: [{{ $kind._0 }}/status], verbs: [patch]}
  - {apiGroups: [{{ $kind._1 }}], resources: [{{ $kind._0 }}/finalizers], verbs: [update]}
  {{- if eq $kind._0 "trainjobs" }}
  - {apiGroups: [{{ $kind._1 }}], resources: [trainingruntimes, clustertrainingruntimes], verbs: [list, watch]}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: muster-operator-serve}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: muster-operator-serve}
subjects: [{kind: ServiceAccount, name: muster-operator, namespace: muster-system}]
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: muster-operator, namespace: muster-system}
data:
  config.yaml: {{ toJson .Values.operator.config | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: muster-operator, namespace: muster-system}
spec:
  replicas: {{ .Values.operator.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: muster-operator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: muster-operator}
      annotations: {muster.dev/hash: {{ toJson .Values.operator.config | sha256sum | quote }}}
    spec:
      serviceAccountName: muster-operator
      {{- include "muster.pod" $context | nindent 6 }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 1
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector: {matchLabels: {app.kubernetes.io/name: muster-operator}}
      volumes: [{name: config, configMap: {name: muster-operator}}]
      containers:
        - name: operator
          {{- include "muster.container" $context | nindent 10 }}
          args:
            - operator
            - --listen=:8081
            - --config=/etc/muster/config.yaml
            {{- range .Values.operator.serve }}
            - --serve={{ . }}
            {{- end }}
          env: [{name: MUSTER_IMAGE, value: {{ include "muster.image" $context }} }]
          ports: [{name: http, containerPort: 8081}]
          volumeMounts: [{name: config, mountPath: /etc/muster}]
          readinessProbe: {httpGet: {path: /readyz, port: 8081}, periodSeconds: 2}
          livenessProbe: {httpGet: {path: /healthz, port: 8081}}
{{- end }}
