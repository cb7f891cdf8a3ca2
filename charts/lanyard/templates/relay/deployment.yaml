{{- $relay := list . "relay" }}
{{- $values := .Values.relay }}
{{- $onHost := eq $values.expose "HostPort" }}
{{- if lt (int $values.drain.timeoutSeconds) (add $values.drain.delaySeconds $values.drain.spreadSeconds) }}
{{- fail "relay.drain.timeoutSeconds must cover delaySeconds and spreadSeconds" }}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "lanyard.metadata" $relay | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "lanyard.metadata" $relay | nindent 2 }}
spec:
  {{- if not $values.autoscaling.enabled }}
  replicas: {{ $values.replicas }}
  {{- end }}
  strategy:
    {{- if $onHost }}
    # A new pod may need the node that an old one is on.
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
    {{- else }}
    rollingUpdate: { maxSurge: 25%, maxUnavailable: 0 }
    {{- end }}
  selector:
    matchLabels:
      {{- include "lanyard.selector" $relay | nindent 6 }}
  template:
    metadata:
      {{- include "lanyard.podMetadata" $relay | nindent 6 }}
    spec:
      serviceAccountName: {{ include "lanyard.name" $relay }}
      automountServiceAccountToken: false
      # The extra time is for telling the control plane, and for the last telemetry.
      terminationGracePeriodSeconds: {{ add $values.drain.timeoutSeconds 15 }}
      {{- include "lanyard.pod" . | nindent 6 }}
      {{- include "lanyard.placement" $relay | nindent 6 }}
      containers:
        # The control plane knows the container by this name.
        - name: relay
          image: {{ $values.image | default (include "lanyard.image" (list . "lanyard-relay")) | quote }}
          {{- include "lanyard.container" . | nindent 10 }}
          args:
            - "--bind=::"
            - --port=41300
            {{- if $values.udp }}
            - --public-udp-port={{ include "lanyard.publicPort" . }}
            {{- else }}
            - --no-udp
            {{- end }}
            {{- if $values.encryption.required }}
            - --require-encryption
            {{- end }}
            {{- if $values.encryption.existingSecret }}
            - --player-tls-cert=/etc/lanyard/players/tls.crt
            - --player-tls-key=/etc/lanyard/players/tls.key
            {{- end }}
            {{- if $values.publicPorts.first }}
            - --public-ports={{ int $values.publicPorts.first }}-{{ int $values.publicPorts.last }}
            {{- end }}
            {{- if $values.pairing.existingSecret }}
            - --pair-port={{ int $values.pairing.port }}
            {{- end }}
            - --control={{ include "lanyard.host" (list . "control") }}:41380
            - --control-ca=/etc/lanyard/api/ca.crt
            - --control-token-file=/etc/lanyard/account/token
            - --service-address=[$(POD_IP)]:41381
            - --drain-delay={{ $values.drain.delaySeconds }}s
            - --drain-spread={{ $values.drain.spreadSeconds }}s
            - --drain-timeout={{ $values.drain.timeoutSeconds }}s
            {{- include "lanyard.serverArgs" . | nindent 12 }}
            {{- range $values.args }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
            {{- include "lanyard.linkEnv" (list . "nats") | nindent 12 }}
            {{- with $values.pairing.existingSecret }}
            {{- include "lanyard.secretEnv" (list "LANYARD_PAIR_KEY" . "key") | nindent 12 }}
            {{- end }}
            {{- range $values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - { name: tcp, containerPort: 41300, protocol: TCP{{ if $onHost }}, hostPort: {{ $values.port }}{{ end }} }
            {{- if $values.udp }}
            - { name: udp, containerPort: 41300, protocol: UDP{{ if $onHost }}, hostPort: {{ $values.port }}{{ end }} }
            {{- end }}
            {{- range (include "lanyard.guestPorts" . | fromJson).all }}
            - { name: {{ .name }}, containerPort: {{ .port }}, protocol: {{ .protocol }}{{ if $onHost }}, hostPort: {{ .port }}{{ end }} }
            {{- end }}
            - { name: service, containerPort: 41381 }
            - { name: metrics, containerPort: 9090 }
          {{- include "lanyard.serverProbes" . | nindent 10 }}
          resources: {{ toJson $values.resources }}
          volumeMounts:
            - { name: api-ca, mountPath: /etc/lanyard/api, readOnly: true }
            - { name: account, mountPath: /etc/lanyard/account, readOnly: true }
            - { name: nats, mountPath: /etc/lanyard/nats, readOnly: true }
            {{- if $values.encryption.existingSecret }}
            - { name: players, mountPath: /etc/lanyard/players, readOnly: true }
            {{- end }}
      volumes:
        {{- with $values.encryption.existingSecret }}
        - name: players
          secret: { secretName: {{ quote . }} }
        {{- end }}
        {{- include "lanyard.apiCAVolume" . | nindent 8 }}
        {{- include "lanyard.linkVolume" (list . "nats") | nindent 8 }}
        # Only this release's control plane takes this token. The API server does not.
        - name: account
          projected:
            sources:
              - serviceAccountToken: { path: token, audience: {{ include "lanyard.host" (list . "control") }} }
