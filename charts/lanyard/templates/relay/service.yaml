{{- $relay := list . "relay" }}
{{- $values := .Values.relay -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "lanyard.metadata" $relay | nindent 2 }}
  annotations: {{ toJson $values.service.annotations }}
spec:
  {{- if has $values.expose (list "LoadBalancer" "NodePort") }}
  type: {{ $values.expose }}
  externalTrafficPolicy: {{ $values.service.externalTrafficPolicy }}
  {{- else }}
  type: ClusterIP
  {{- end }}
  {{- if and (eq $values.expose "LoadBalancer") $values.service.loadBalancerClass }}
  loadBalancerClass: {{ quote $values.service.loadBalancerClass }}
  {{- end }}
  selector:
    {{- include "lanyard.selector" $relay | nindent 4 }}
  ports:
    {{- range $values.udp | ternary (list "tcp" "udp") (list "tcp") }}
    - name: {{ . }}
      protocol: {{ upper . }}
      port: {{ $values.port }}
      targetPort: 41300
      {{- if eq $values.expose "NodePort" }}
      nodePort: {{ $values.nodePort }}
      {{- end }}
    {{- end }}
    {{- range (include "lanyard.guestPorts" . | fromJson).all }}
    - { name: {{ .name }}, protocol: {{ .protocol }}, port: {{ .port }}{{ if eq $values.expose "NodePort" }}, nodePort: {{ .port }}{{ end }} }
    {{- end }}
