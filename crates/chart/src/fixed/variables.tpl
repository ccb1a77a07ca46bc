{{- /*
The config's variables, such as $(values.a.b) and $(include NAME). A text that they make invalid
fails the install, since at the uninstall it would be too late.

A variable goes by its name without the $( and ). `$teardown.given` holds each variable's text, and
`$teardown.on` has a key for each that is true. Each template here takes a list that starts with
$teardown.
*/}}

{{- /* Reads the variable whose name is next in the list. */}}
{{- define "krm-teardown.VERSION.readVariable" }}
  {{- $teardown := index . 0 }}
  {{- $name := index . 1 }}
  {{- if hasPrefix "include " $name }}
    {{- /* For a missing value, a helper prints one of these. Then all of its text counts as missing. */}}
    {{- $text := include (trimPrefix "include " $name) $teardown.root | trim }}
    {{- $_ := set $teardown.given $name (regexReplaceAll "(?s).*<(no value|nil)>.*" $text "") }}
  {{- else }}
    {{- $value := $teardown.root.Values }}
    {{- range splitList "." $name | rest }}
      {{- $value = get (ternary $value dict (kindIs "map" $value)) . }}
    {{- end }}
    {{- $text := ternary (toString $value) (toJson $value) (kindIs "string" $value) }}
    {{- if not (has (kindOf $value) (list "invalid" "map" "slice")) }}
      {{- $_ := set $teardown.given $name $text }}
    {{- end }}
    {{- if and (not (empty $value)) (not (has (lower (trim $text)) (list "" "false"))) }}
      {{- $_ := set $teardown.on $name true }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /*
The same for a step's `when` or `unless`. `--set a=no` gives a string, which Helm takes for true and
its user for false, so that is refused. So is a helper that prints anything but true or false.
*/}}
{{- define "krm-teardown.VERSION.readCondition" }}
  {{- $teardown := index . 0 }}
  {{- $name := index . 1 }}
  {{- include "krm-teardown.VERSION.readVariable" . }}
  {{- $text := get $teardown.given $name }}
  {{- $word := lower (trim $text) }}
  {{- $isUnclear := and (hasKey $teardown.on $name) (has $word (list "no" "n" "off" "0")) }}
  {{- if hasPrefix "include " $name }}
    {{- $isUnclear = not (has $word (list "" "true" "false")) }}
    {{- if eq $word "true" }}
      {{- $_ := set $teardown.on $name true }}
    {{- end }}
  {{- end }}
  {{- if $isUnclear }}
    {{- fail (printf "teardown.yaml: $(%s) gives %q; write true or false" $name $text) }}
  {{- end }}
{{- end }}

{{- /* The same for $(each …). The text is the items with spaces between them, and is true unless it is empty. */}}
{{- define "krm-teardown.VERSION.readList" }}
  {{- $teardown := index . 0 }}
  {{- $name := index . 1 }}
  {{- $items := $teardown.root.Values }}
  {{- if hasPrefix "each include " $name }}
    {{- $items = regexFindAll `\S(.*\S)?` (include (trimPrefix "each include " $name) $teardown.root) -1 }}
  {{- else }}
    {{- range splitList "." $name | rest }}
      {{- $items = get (ternary $items dict (kindIs "map" $items)) . }}
    {{- end }}
  {{- end }}
  {{- if and $items (not (has (kindOf $items) (list "slice" "map"))) }}
    {{- fail (printf "teardown.yaml: $(%s) needs a list" $name) }}
  {{- end }}
  {{- $words := list }}
  {{- range $items | default list }}
    {{- /* Helm reads a number as a float, which `toString` writes as 1e+06 from a million on. */}}
    {{- $word := ternary (toJson .) (toString .) (kindIs "float64" .) }}
    {{- if not (regexMatch `^[^\s<]+$` $word) }}
      {{- fail (printf "teardown.yaml: $(%s) gives %q, which is not one word" $name $word) }}
    {{- end }}
    {{- $words = append $words $word | uniq }}
    {{- /* For more names a Job would need the permission to list every object of the kind. */}}
    {{- if gt (len $words) MAX_NAMES }}
      {{- fail (printf "teardown.yaml: $(%s) gives more than MAX_NAMES names; use a selector" $name) }}
    {{- end }}
    {{- $_ := set $teardown.on $name true }}
  {{- end }}
  {{- $_ := set $teardown.given $name (join " " $words) }}
{{- end }}

{{- /* Takes a list of a syntax's name, a text as the config has it, and what that text gives. */}}
{{- define "krm-teardown.VERSION.checkText" }}
  {{- $syntax := get (include "krm-teardown.VERSION.syntaxTable" . | fromYaml) (index . 0) }}
  {{- $written := index . 1 }}
  {{- $text := index . 2 }}
  {{- $isTooLong := gt (len $text) (int $syntax.maxLength) }}
  {{- $isRefused := has $text ($syntax.refused | default list) }}
  {{- if or $isTooLong $isRefused (not (regexMatch (print "^" $syntax.pattern "$") $text)) }}
    {{- $faults := "too long or not valid" }}
    {{- if regexMatch `[$][(](values[.]|include )` $written }}
      {{- $faults = print "missing, empty, " $faults }}
    {{- end }}
    {{- /* Free text, unlike a name or a label, may be meant for a Secret. */}}
    {{- $shown := ternary "a text" (printf "%q" $text) (and (eq (index . 0) "Text") (ne $text "")) }}
    {{- fail (printf "teardown.yaml: %s gives %s, which is %s" $written $shown $faults) }}
  {{- end }}
{{- end }}

{{- /* Takes the length of a step list. Linux starts no program with a longer argument. */}}
{{- define "krm-teardown.VERSION.checkLength" }}
  {{- if gt . 131071 }}
    {{- $cause := printf "with this release's name and values a step list has %d bytes" . }}
    {{- fail (printf "teardown.yaml: %s, and a pod cannot start with more than 131071" $cause) }}
  {{- end }}
{{- end }}
