{{/* A helper that is about one component takes (list $ "relay"), or "control", "etcd" or "nats". The others take $. */}}

{{/* The cut leaves room for the suffixes that this chart and Kubernetes add. */}}
{{- define "lanyard.prefix" -}}
{{ ternary .Release.Name (print .Release.Name "-lanyard") (contains "lanyard" .Release.Name) | trunc 44 | trimSuffix "-" }}
{{- end }}

{{- define "lanyard.name" -}}
{{ include "lanyard.prefix" (first .) }}-{{ last . }}
{{- end }}

{{/* The name of a component's Service. It leaves the cluster's domain to the resolver. */}}
{{- define "lanyard.host" -}}
{{ include "lanyard.name" . }}.{{ (first .).Release.Namespace }}.svc
{{- end }}

{{/* The name of one pod of a StatefulSet: (list $ "etcd" 0). */}}
{{- define "lanyard.peerHost" -}}
{{ include "lanyard.name" (initial .) }}-{{ last . }}.{{ include "lanyard.name" (initial .) }}-peers.{{ (first .).Release.Namespace }}.svc
{{- end }}

{{/* Pods carry these labels alone, so that a new chart version restarts only those that change. */}}
{{- define "lanyard.selector" -}}
app.kubernetes.io/name: lanyard
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "lanyard.labels" -}}
{{- $root := first . -}}
{{ include "lanyard.selector" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
helm.sh/chart: {{ $root.Chart.Name }}-{{ $root.Chart.Version | replace "+" "_" }}
{{- end }}

{{/* It ends in the labels, so that more can follow. */}}
{{- define "lanyard.metadata" -}}
name: {{ include "lanyard.name" . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "lanyard.labels" . | nindent 2 }}
{{- end }}

{{/* The image of one of Lanyard's programs: (list $ "lanyard-relay"). */}}
{{- define "lanyard.image" -}}
{{- $root := first . -}}
{{ $root.Values.image.registry }}/{{ last . }}:{{ $root.Values.image.tag | default $root.Chart.AppVersion }}
{{- end }}

{{/* The relays' port as players see it. */}}
{{- define "lanyard.publicPort" -}}
{{ eq .Values.relay.expose "NodePort" | ternary .Values.relay.nodePort .Values.relay.port }}
{{- end }}

{{- define "lanyard.publicAddress" -}}
{{ .Values.publicAddress }}{{ if not (regexMatch ":[0-9]+$" .Values.publicAddress) }}:{{ include "lanyard.publicPort" . }}{{ end }}
{{- end }}

{{- define "lanyard.adminKeySecret" -}}
{{ .Values.auth.adminKey.existingSecret | default (include "lanyard.name" (list . "admin-key")) }}
{{- end }}

{{/* The Secret with the certificate of "api", "etcd" or "nats". */}}
{{- define "lanyard.tlsSecret" -}}
{{ (get (first .).Values (last .)).tls.existingSecret | default (print (include "lanyard.name" .) "-tls") }}
{{- end }}
