{{- $values := ternary dict .Values.teardown (kindIs "invalid" .Values.teardown) }}
{{- if not (kindIs "map" $values) }}{{ fail "teardown must be a map; to turn the hooks off, set teardown.enabled to false" }}{{ end }}
{{- range $key := list "enabled" "printLogs" }}
  {{- if not (has (toString (index $values $key)) (list "true" "false" "<nil>")) }}{{ fail (printf "teardown.%s must be true or false" $key) }}{{ end }}
{{- end }}
{{- if ne (toString $values.enabled) "false" }}
