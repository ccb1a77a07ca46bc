{{- $global := ternary .Values.global dict (kindIs "map" .Values.global) }}
{{- $shared := ternary dict $global.teardown (kindIs "invalid" $global.teardown) }}
{{- if not (kindIs "map" $shared) }}{{ fail "global.teardown must be a map" }}{{ end }}
{{- $values = deepCopy $values }}
{{- range $key, $value := $shared }}
  {{- $own := index $values $key }}
  {{- if and (kindIs "map" $own) (kindIs "map" $value) (ne $key "resources") }}
    {{- range $name, $entry := $value }}{{ if not (hasKey $own $name) }}{{ $_ := set $own $name $entry }}{{ end }}{{ end }}
  {{- else if and (empty $own) (not (kindIs "bool" $own)) }}{{ $_ := set $values $key $value }}
  {{- end }}
{{- end }}
