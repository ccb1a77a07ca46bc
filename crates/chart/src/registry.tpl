{{- if and $global.imageRegistry (not $values.image) }}
  {{- if not (kindIs "string" $global.imageRegistry) }}{{ fail "global.imageRegistry must be a string" }}{{ end }}
  {{- $path := regexReplaceAll "^(localhost|[^/]*[.:][^/]*)/" $pod.image "" }}
  {{- $_ := set $pod "image" (printf "%s/%s" (trimSuffix "/" $global.imageRegistry) $path) }}
{{- end }}
{{- if not (or (empty $global.imagePullSecrets) (kindIs "slice" $global.imagePullSecrets)) }}{{ fail "global.imagePullSecrets must be a list" }}{{ end }}
{{- range $global.imagePullSecrets | default list }}
  {{- $_ := set $pod "imagePullSecrets" (append ($pod.imagePullSecrets | default list) (ternary (dict "name" .) . (kindIs "string" .)) | uniq) }}
{{- end }}
