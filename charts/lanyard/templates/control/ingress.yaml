{{- $ingress := .Values.api.ingress }}
{{- if $ingress.enabled -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "lanyard.metadata" (list . "control") | nindent 2 }}
  annotations: {{ toJson $ingress.annotations }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $ingress.host }}]
      secretName: {{ quote $ingress.existingSecret }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          # The relays' service shares the port, and is not under this path.
          - path: /v1
            pathType: Prefix
            backend:
              service:
                name: {{ include "lanyard.name" (list . "control") }}
                port: { name: https }
{{- end }}
