{{- if not (.Capabilities.APIVersions.Has "toys.example.com/v1") }}{{ fail "install the toy operator first" }}{{ end }}
