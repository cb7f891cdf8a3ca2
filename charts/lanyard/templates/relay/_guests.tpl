{{/* The relays' ports for those who have no client, as a list under `all`. Each has the same number inside and out. */}}
{{- define "lanyard.guestPorts" -}}
{{- $values := .Values.relay }}
{{- $first := int $values.publicPorts.first }}
{{- $last := int $values.publicPorts.last }}
{{- if or (lt $last $first) (ge (sub $last $first) 1000) }}
{{- fail "relay.publicPorts must run from first to last, over at most 1,000 ports" }}
{{- end }}
{{- $all := list }}
{{- if $first }}
{{- range $port := untilStep $first (add1 $last | int) 1 }}
{{- $all = append $all (dict "name" (print "tcp-" $port) "protocol" "TCP" "port" $port) }}
{{- if $values.udp }}
{{- $all = append $all (dict "name" (print "udp-" $port) "protocol" "UDP" "port" $port) }}
{{- end }}
{{- end }}
{{- end }}
{{- if $values.pairing.existingSecret }}
{{- $all = append $all (dict "name" "pairing" "protocol" "UDP" "port" (int $values.pairing.port)) }}
{{- end }}
{{- $taken := list "TCP 41300" "UDP 41300" "TCP 41381" "TCP 9090" }}
{{- $taken = concat $taken (list (print "TCP " (include "lanyard.publicPort" .)) (print "UDP " (include "lanyard.publicPort" .))) }}
{{- range $all }}
{{- if or (has (print .protocol " " .port) $taken) (and (eq .name "pairing") (le $first .port) (le .port $last)) }}
{{- fail (printf "relay.publicPorts or relay.pairing.port takes port %d, which the relays use for something else" .port) }}
{{- end }}
{{- end }}
{{- toJson (dict "all" $all) }}
{{- end }}
