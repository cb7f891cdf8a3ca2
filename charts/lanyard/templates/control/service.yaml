{{- $control := list . "control" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "lanyard.metadata" $control | nindent 2 }}
  annotations: {{ toJson .Values.api.service.annotations }}
spec:
  type: {{ .Values.api.service.type }}
  selector:
    {{- include "lanyard.selector" $control | nindent 4 }}
  ports:
    - { name: https, appProtocol: https, port: 41380, targetPort: api }
