{{/* What every pod's spec has. With lanyard.container, it meets the restricted pod security profile. */}}
{{- define "lanyard.pod" -}}
# A Service's variables, such as LANYARD_PORT, would be taken for flags.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
{{- with .Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "lanyard.container" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{- define "lanyard.podMetadata" -}}
labels:
  {{- include "lanyard.selector" . | nindent 2 }}
{{- with (get (first .).Values (last .)).podAnnotations }}
annotations: {{ toJson . }}
{{- end }}
{{- end }}

{{/* Spreads a component over nodes and zones where it can, within the operator's own rules. */}}
{{- define "lanyard.placement" -}}
topologySpreadConstraints:
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "lanyard.selector" $ | nindent 8 }}
  {{- end }}
{{- range $field, $value := pick (get (first .).Values (last .)) "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* The flags that the control plane and the relays share. */}}
{{- define "lanyard.serverArgs" -}}
# On a first install, the others' images and volumes can take minutes.
- --startup-timeout=10m
- --metrics=:9090
- --log-level={{ .Values.telemetry.logLevel }}
- --log-json={{ .Values.telemetry.logJSON }}
{{- with .Values.telemetry.otlpEndpoint }}
- {{ print "--otlp-endpoint=" . | quote }}
{{- end }}
{{- end }}

{{/* Liveness depends on no other service, and is slow to give up on a process that has players. */}}
{{- define "lanyard.serverProbes" -}}
livenessProbe:
  httpGet: { path: /healthz, port: metrics }
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: { path: /readyz, port: metrics }
  periodSeconds: 2
  timeoutSeconds: 2
{{- end }}

{{/* An environment variable from a Secret: (list VARIABLE SECRET KEY). */}}
{{- define "lanyard.secretEnv" -}}
- name: {{ index . 0 }}
  valueFrom:
    secretKeyRef: { name: {{ index . 1 | quote }}, key: {{ index . 2 }} }
{{- end }}

{{/* A volume of a Secret's certificate, without its authority's key: (list $ "api"). */}}
{{- define "lanyard.tlsVolume" -}}
- name: tls
  secret:
    secretName: {{ include "lanyard.tlsSecret" . | quote }}
    items: [{ key: ca.crt, path: ca.crt }, { key: tls.crt, path: tls.crt }, { key: tls.key, path: tls.key }]
{{- end }}

{{/* A volume of the API's authority, for its clients. */}}
{{- define "lanyard.apiCAVolume" -}}
- name: api-ca
  secret:
    secretName: {{ include "lanyard.tlsSecret" (list . "api") | quote }}
    items: [{ key: ca.crt, path: ca.crt }]
{{- end }}
