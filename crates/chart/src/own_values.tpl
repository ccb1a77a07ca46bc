{{- $values := ternary dict .Values.teardown (kindIs "invalid" .Values.teardown) }}
{{- if not (kindIs "map" $values) }}{{ fail "teardown must be a map; to turn the hooks off, set teardown.enabled to false" }}{{ end }}
