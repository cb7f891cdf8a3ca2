{{- $relay := list . "relay" }}
{{- $values := .Values.relay.autoscaling }}
{{- if $values.enabled -}}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "lanyard.metadata" $relay | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ include "lanyard.name" $relay }} }
  minReplicas: {{ $values.minReplicas }}
  maxReplicas: {{ $values.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: {{ $values.targetCPUPercent }} }
  behavior:
    # Removing a relay moves its players, so sit out the lull between two matches, and then remove one at a time.
    scaleDown:
      stabilizationWindowSeconds: 900
      policies:
        - { type: Pods, value: 1, periodSeconds: 180 }
{{- end }}
