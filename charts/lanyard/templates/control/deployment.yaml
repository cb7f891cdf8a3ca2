{{- $control := list . "control" }}
{{- $auth := .Values.auth -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "lanyard.metadata" $control | nindent 2 }}
spec:
  replicas: {{ .Values.control.replicas }}
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels:
      {{- include "lanyard.selector" $control | nindent 6 }}
  template:
    metadata:
      {{- include "lanyard.podMetadata" $control | nindent 6 }}
    spec:
      serviceAccountName: {{ include "lanyard.name" $control }}
      {{- include "lanyard.pod" . | nindent 6 }}
      {{- include "lanyard.placement" $control | nindent 6 }}
      containers:
        - name: control
          image: {{ .Values.control.image | default (include "lanyard.image" (list . "lanyard-control")) | quote }}
          {{- include "lanyard.container" . | nindent 10 }}
          args:
            - --listen=:41380
            - --tls-cert=/etc/lanyard/tls/tls.crt
            - --tls-key=/etc/lanyard/tls/tls.key
            - --kube-relay-account={{ .Release.Namespace }}/{{ include "lanyard.name" (list . "relay") }}
            - --kube-relay-selector=app.kubernetes.io/name=lanyard,app.kubernetes.io/instance={{ .Release.Name }},app.kubernetes.io/component=relay
            - --kube-audience={{ include "lanyard.host" $control }}
            # Long enough for every node to stop sending new connections here.
            - --drain-delay=5s
            {{- include "lanyard.serverArgs" . | nindent 12 }}
            {{- if .Values.publicAddress }}
            - {{ print "--public-address=" (include "lanyard.publicAddress" .) | quote }}
            {{- end }}
            {{- if $auth.open }}
            - --open
            {{- end }}
            {{- if $auth.jwt.jwksURL }}
            - {{ print "--jwks-url=" $auth.jwt.jwksURL | quote }}
            - {{ print "--jwt-issuer=" $auth.jwt.issuer | quote }}
            - {{ print "--jwt-audience=" $auth.jwt.audience | quote }}
            {{- end }}
            {{- with $auth.webhook.url }}
            - {{ print "--auth-webhook=" . | quote }}
            {{- end }}
            {{- range .Values.control.args }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- include "lanyard.secretEnv" (list "LANYARD_ADMIN_KEY" (include "lanyard.adminKeySecret" .) "key") | nindent 12 }}
            {{- with $auth.sharedTicket.existingSecret }}
            {{- include "lanyard.secretEnv" (list "LANYARD_SECRET" . "key") | nindent 12 }}
            {{- end }}
            {{- with $auth.webhook.existingSecret }}
            {{- include "lanyard.secretEnv" (list "LANYARD_AUTH_WEBHOOK_KEY" . "key") | nindent 12 }}
            {{- end }}
            {{- include "lanyard.linkEnv" (list . "etcd") | nindent 12 }}
            {{- range .Values.control.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - { name: api, containerPort: 41380 }
            - { name: metrics, containerPort: 9090 }
          {{- include "lanyard.serverProbes" . | nindent 10 }}
          resources: {{ toJson .Values.control.resources }}
          volumeMounts:
            - { name: tls, mountPath: /etc/lanyard/tls, readOnly: true }
            - { name: etcd, mountPath: /etc/lanyard/etcd, readOnly: true }
      volumes:
        {{- include "lanyard.tlsVolume" (list . "api") | nindent 8 }}
        {{- include "lanyard.linkVolume" (list . "etcd") | nindent 8 }}
