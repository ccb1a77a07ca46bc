  {{- $value := $.Values }}
  {{- range splitList "." $path }}{{ if kindIs "map" $value }}{{ $value = get $value . }}{{ else }}{{ $value = "" }}{{ end }}{{ end }}
  {{- $text := ternary (toString $value) (toJson $value) (kindIs "string" $value) }}
  {{- if not (has (kindOf $value) (list "invalid" "map" "slice")) }}{{ $_ := set $given (print "values." $path) $text }}{{ end }}
  {{- if and (not (empty $value)) (not (has (lower (trim $text)) (list "" "false"))) }}{{ $_ := set $on (print "values." $path) true }}{{ end }}
{{- end }}
