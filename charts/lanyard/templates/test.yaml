apiVersion: v1
kind: Pod
metadata:
  {{- include "lanyard.metadata" (list . "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- include "lanyard.pod" . | nindent 2 }}
  containers:
    # It passes if a ready replica has a good certificate and takes the admin key. Its log has each relay's state.
    - name: relays
      image: {{ include "lanyard.image" (list . "lanyard") | quote }}
      {{- include "lanyard.container" . | nindent 6 }}
      args:
        - relay
        - list
        - --control={{ include "lanyard.host" (list . "control") }}:41380
        - --control-ca=/etc/lanyard/api/ca.crt
      env:
        {{- include "lanyard.secretEnv" (list "LANYARD_ADMIN_KEY" (include "lanyard.adminKeySecret" .) "key") | nindent 8 }}
      resources:
        requests: { cpu: 10m, memory: 32Mi }
        limits: { memory: 128Mi }
      volumeMounts:
        - { name: api-ca, mountPath: /etc/lanyard/api, readOnly: true }
  volumes:
    {{- include "lanyard.apiCAVolume" . | nindent 4 }}
