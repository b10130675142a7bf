{{/* Takes the root, and one part's values. */}}
{{- define "muster.pod" -}}
imagePullSecrets: {{ toJson .root.Values.image.pullSecrets }}
nodeSelector: {{ toJson .part.nodeSelector }}
tolerations: {{ toJson .part.tolerations }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "muster.image" -}}
{{ printf "%s:%s" .root.Values.image.repository (.root.Values.image.tag | default .root.Chart.AppVersion) | quote }}
{{- end }}

{{- define "muster.container" -}}
image: {{ include "muster.image" . }}
imagePullPolicy: {{ .root.Values.image.pullPolicy }}
resources: {{ toJson .part.resources }}
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}
