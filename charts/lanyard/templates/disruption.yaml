{{- range $component := list "control" "relay" "etcd" "nats" }}
{{- if not (dig "external" "urls" nil (get $.Values $component)) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "lanyard.metadata" (list $ $component) | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "lanyard.selector" (list $ $component) | nindent 6 }}
{{- end }}
{{- end }}
