{{/* How a server reaches "etcd" or "nats". The chart's own is described as an external one would be. */}}
{{- define "lanyard.link" -}}
{{- $external := (get (first .).Values (last .)).external }}
{{- if $external.urls }}
{{- toYaml $external }}
{{- else -}}
urls: [{{ printf (get (dict "etcd" "https://%s:2379" "nats" "tls://%s:4222") (last .)) (include "lanyard.host" .) | quote }}]
caSecret: {{ include "lanyard.tlsSecret" . | quote }}
certSecret: {{ include "lanyard.tlsSecret" . | quote }}
{{- end }}
{{- end }}

{{/* The link's flags, as variables so that a password stays in its Secret. */}}
{{- define "lanyard.linkEnv" -}}
{{- $link := include "lanyard.link" . | fromYaml }}
{{- $flag := print "LANYARD_" (upper (last .)) }}
{{- $dir := print "/etc/lanyard/" (last .) -}}
- { name: {{ $flag }}, value: {{ join "," $link.urls | quote }} }
{{- if $link.caSecret }}
- { name: {{ $flag }}_CA, value: {{ $dir }}/ca.crt }
{{- end }}
{{- if $link.certSecret }}
- { name: {{ $flag }}_CERT, value: {{ $dir }}/tls.crt }
- { name: {{ $flag }}_KEY, value: {{ $dir }}/tls.key }
{{- end }}
{{- if $link.credsSecret }}
- { name: {{ $flag }}_CREDS, value: {{ $dir }}/user.creds }
{{- end }}
{{- with $link.userSecret }}
{{ include "lanyard.secretEnv" (list (print $flag "_USER") . "username") }}
{{ include "lanyard.secretEnv" (list (print $flag "_PASSWORD") . "password") }}
{{- end }}
{{- end }}

{{/* The files that lanyard.linkEnv names. */}}
{{- define "lanyard.linkVolume" -}}
{{- $link := include "lanyard.link" . | fromYaml -}}
- name: {{ last . }}
  projected:
    sources:
      {{- with $link.caSecret }}
      - secret: { name: {{ quote . }}, items: [{ key: ca.crt, path: ca.crt }] }
      {{- end }}
      {{- with $link.certSecret }}
      - secret: { name: {{ quote . }}, items: [{ key: tls.crt, path: tls.crt }, { key: tls.key, path: tls.key }] }
      {{- end }}
      {{- with $link.credsSecret }}
      - secret: { name: {{ quote . }}, items: [{ key: user.creds, path: user.creds }] }
      {{- end }}
      {{- if not (or $link.caSecret $link.certSecret $link.credsSecret) }} []{{ end }}
{{- end }}

{{/* The two Services of a StatefulSet: (list $ "etcd" CLIENT_PORT PEER_PORT). */}}
{{- define "lanyard.statefulServices" -}}
{{- $component := slice . 0 2 -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "lanyard.metadata" $component | nindent 2 }}
spec:
  selector:
    {{- include "lanyard.selector" $component | nindent 4 }}
  ports:
    - { name: client, port: {{ index . 2 }} }
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "lanyard.name" $component }}-peers
  namespace: {{ (first .).Release.Namespace | quote }}
  labels:
    {{- include "lanyard.labels" $component | nindent 4 }}
spec:
  clusterIP: None
  # Peers must find each other in order to become ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "lanyard.selector" $component | nindent 4 }}
  ports:
    - { name: peer, port: {{ index . 3 }} }
{{- end }}
