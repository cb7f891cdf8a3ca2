{{- /* The start of a component's policy. Its rules follow. */}}
{{- define "lanyard.policy" -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "lanyard.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "lanyard.selector" . | nindent 6 }}
  policyTypes: [Ingress]
{{- end }}

{{- /* A component's pods, as a peer in one line. */}}
{{- define "lanyard.pods" -}}
{ podSelector: { matchLabels: {{ include "lanyard.selector" . | fromYaml | toJson }} } }
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- $metricsFrom := toJson .Values.networkPolicy.metricsFrom -}}
{{ include "lanyard.policy" (list . "relay") }}
  ingress:
    - ports: [{ port: 41300, protocol: TCP }, { port: 41300, protocol: UDP }]
    {{- with (include "lanyard.guestPorts" . | fromJson).all }}
    - ports:
        {{- range . }}
        - { port: {{ .port }}, protocol: {{ .protocol }} }
        {{- end }}
    {{- end }}
    - ports: [{ port: 41381 }]
      from: [{{ include "lanyard.pods" (list . "control") }}]
    - ports: [{ port: 9090 }]
      from: {{ $metricsFrom }}
---
{{ include "lanyard.policy" (list . "control") }}
  ingress:
    - ports: [{ port: 41380 }]
      from: [{{ include "lanyard.pods" (list . "relay") }}, {{ include "lanyard.pods" (list . "test") }}]
    - ports: [{ port: 41380 }]
      from: {{ toJson .Values.networkPolicy.apiFrom }}
    - ports: [{ port: 9090 }]
      from: {{ $metricsFrom }}
{{- if not .Values.etcd.external.urls }}
---
{{ include "lanyard.policy" (list . "etcd") }}
  ingress:
    - ports: [{ port: 2379 }]
      from: [{{ include "lanyard.pods" (list . "control") }}]
    - ports: [{ port: 2380 }]
      from: [{{ include "lanyard.pods" (list . "etcd") }}]
{{- end }}
{{- if not .Values.nats.external.urls }}
---
{{ include "lanyard.policy" (list . "nats") }}
  ingress:
    - ports: [{ port: 4222 }]
      from: [{{ include "lanyard.pods" (list . "relay") }}]
    - ports: [{ port: 6222 }]
      from: [{{ include "lanyard.pods" (list . "nats") }}]
{{- end }}
{{- end }}
