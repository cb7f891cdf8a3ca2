{{- define "lanyard.natsTLS" -}}
tls {
  ca_file: "/etc/nats/tls/ca.crt"
  cert_file: "/etc/nats/tls/tls.crt"
  key_file: "/etc/nats/tls/tls.key"
  verify: true
}
{{- end }}

{{- define "lanyard.natsConfig" -}}
port: 4222
http_port: 8222
{{ include "lanyard.natsTLS" . }}
{{- if gt (int .Values.nats.replicas) 1 }}
cluster {
  name: lanyard
  port: 6222
  # Relays come back through the Service, whose name is in the certificate.
  no_advertise: true
  routes: [
    {{- range until (int .Values.nats.replicas) }}
    "tls://{{ include "lanyard.peerHost" (list $ "nats" .) }}:6222"
    {{- end }}
  ]
  {{- include "lanyard.natsTLS" . | nindent 2 }}
}
{{- end }}
{{- end }}

{{- if not .Values.nats.external.urls }}
{{- $nats := list . "nats" }}
{{- $config := include "lanyard.natsConfig" . -}}
{{ include "lanyard.statefulServices" (list . "nats" 4222 6222) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "lanyard.metadata" $nats | nindent 2 }}
data:
  nats.conf: |
    {{- $config | nindent 4 }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "lanyard.metadata" $nats | nindent 2 }}
spec:
  replicas: {{ .Values.nats.replicas }}
  serviceName: {{ include "lanyard.name" $nats }}-peers
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "lanyard.selector" $nats | nindent 6 }}
  template:
    metadata:
      {{- include "lanyard.podMetadata" $nats | nindent 6 }}
    spec:
      automountServiceAccountToken: false
      {{- include "lanyard.pod" . | nindent 6 }}
      {{- include "lanyard.placement" $nats | nindent 6 }}
      containers:
        - name: nats
          image: {{ quote .Values.nats.image }}
          {{- include "lanyard.container" . | nindent 10 }}
          args: [--config, /etc/nats/config/nats.conf]
          env:
            # Restarts the pod when its configuration changes.
            - { name: CONFIG_DIGEST, value: {{ sha256sum $config | quote }} }
          ports:
            - { name: client, containerPort: 4222 }
            - { name: peer, containerPort: 6222 }
            - { name: health, containerPort: 8222 }
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /healthz, port: health }
            periodSeconds: 2
            timeoutSeconds: 2
          # Stay until the Service has dropped the pod, so that a client's first try to reconnect finds another.
          lifecycle:
            preStop: { sleep: { seconds: 5 } }
          resources: {{ toJson .Values.nats.resources }}
          volumeMounts:
            - { name: config, mountPath: /etc/nats/config, readOnly: true }
            - { name: tls, mountPath: /etc/nats/tls, readOnly: true }
      volumes:
        - name: config
          configMap: { name: {{ include "lanyard.name" $nats }} }
        {{- include "lanyard.tlsVolume" $nats | nindent 8 }}
{{- end }}
