{{- range $key, $value := omit $values "enabled" "printLogs" }}
  {{- if kindIs "invalid" $value }}
  {{- else if has $key (list "labels" "annotations" "nodeSelector" "securityContext") }}
    {{- range $name, $entry := $value }}
      {{- if kindIs "invalid" $entry }}{{ $_ := unset (get $pod $key) $name }}
      {{- else }}{{ $_ := set (get $pod $key) $name (ternary $entry (toString $entry) (eq $key "securityContext")) }}
      {{- end }}
    {{- end }}
  {{- else if has $key (list "image" "priorityClassName" "serviceAccountName") }}
    {{- if not (kindIs "string" $value) }}{{ fail (printf "teardown.%s must be a string" $key) }}{{ end }}
    {{- if $value }}{{ $_ := set $pod $key $value }}{{ end }}
  {{- else if has $key (list "tolerations" "resources") }}
    {{- if $value }}{{ $_ := set $pod $key $value }}{{ end }}
  {{- else if eq $key "imagePullSecrets" }}
    {{- $secrets := list }}
    {{- range $value }}{{ $secrets = append $secrets (ternary (dict "name" .) . (kindIs "string" .)) }}{{ end }}
    {{- if $secrets }}{{ $_ := set $pod $key $secrets }}{{ end }}
  {{- else if ne $key "global" }}
    {{- fail (printf "teardown.%s is not a known value" $key) }}
  {{- end }}
{{- end }}
