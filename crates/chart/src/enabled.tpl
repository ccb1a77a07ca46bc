{{- range $key := list "enabled" "printLogs" }}
  {{- if not (has (toString (index $values $key)) (list "true" "false" "<nil>")) }}{{ fail (printf "teardown.%s must be true or false" $key) }}{{ end }}
{{- end }}
{{- if ne (toString $values.enabled) "false" }}
