{{- /*
A certificate for "api", "etcd" or "nats": (list $ "api" NAMES). Each has an authority of its own, so a relay's
certificate for NATS does not open etcd. An upgrade keeps the authority, and the certificate unless its names change.
*/}}
{{- define "lanyard.certificate" }}
{{- $root := first . }}
{{- $name := include "lanyard.tlsSecret" (initial .) }}
{{- $names := last . }}
{{- $days := 3650 }}
{{- $old := lookup "v1" "Secret" $root.Release.Namespace $name }}
{{- $data := $old.data }}
{{- if ne (join "," $names) (dig "metadata" "annotations" "lanyard/names" "" $old) }}
{{- $ca := "" }}
{{- if $data }}
{{- $ca = buildCustomCert (get $data "ca.crt") (get $data "ca.key") }}
{{- else }}
{{- $ca = genCAWithKey (print $name "-ca") $days (genPrivateKey "ecdsa") }}
{{- end }}
{{- $leaf := genSignedCertWithKey $name (list "127.0.0.1") $names $days $ca (genPrivateKey "ecdsa") }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "ca.key" (b64enc $ca.Key) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) }}
{{- end }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $name }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- include "lanyard.labels" (initial .) | nindent 4 }}
  annotations:
    lanyard/names: {{ join "," $names | quote }}
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}

{{- if not .Values.api.tls.existingSecret }}
{{- $names := list (include "lanyard.host" (list . "control")) (include "lanyard.name" (list . "control")) "localhost" }}
{{- include "lanyard.certificate" (list . "api" (concat $names .Values.api.tls.names)) }}
{{- end }}

{{- range $service := list "etcd" "nats" }}
{{- $values := get $.Values $service }}
{{- if not (or $values.external.urls $values.tls.existingSecret) }}
{{- $names := list (include "lanyard.host" (list $ $service)) }}
{{- range until 3 }}
{{- $names = append $names (include "lanyard.peerHost" (list $ $service .)) }}
{{- end }}
{{- include "lanyard.certificate" (list $ $service $names) }}
{{- end }}
{{- end }}

{{- if not .Values.auth.adminKey.existingSecret }}
{{- $old := lookup "v1" "Secret" .Release.Namespace (include "lanyard.adminKeySecret" .) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "lanyard.metadata" (list . "admin-key") | nindent 2 }}
data:
  key: {{ dig "data" "key" (randAlphaNum 43 | b64enc) $old }}
{{- end }}
