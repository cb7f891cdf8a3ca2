{{- $monitoring := list . "monitoring" }}
{{- $telemetry := .Values.telemetry }}
{{- if $telemetry.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "lanyard.metadata" $monitoring | nindent 2 }}
    {{- range $label, $value := $telemetry.podMonitor.labels }}
    {{ $label }}: {{ quote $value }}
    {{- end }}
spec:
  selector:
    matchLabels: {{ omit (include "lanyard.selector" $monitoring | fromYaml) "app.kubernetes.io/component" | toJson }}
  podMetricsEndpoints:
    - port: metrics
{{- end }}

{{- if $telemetry.alerts.enabled }}
{{- /* The operator names a PodMonitor's job NAMESPACE/NAME. */}}
{{- $job := printf "job=\"%s/%s\"" .Release.Namespace (include "lanyard.name" $monitoring) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "lanyard.metadata" $monitoring | nindent 2 }}
    {{- range $label, $value := $telemetry.alerts.labels }}
    {{ $label }}: {{ quote $value }}
    {{- end }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | replace "job=\"lanyard\"" $job | fromYaml | toYaml | nindent 2 }}
{{- end }}

{{- if $telemetry.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "lanyard.metadata" $monitoring | nindent 2 }}
    {{- range $label, $value := $telemetry.dashboard.labels }}
    {{ $label }}: {{ quote $value }}
    {{- end }}
data:
  lanyard.json: |
    {{- .Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
