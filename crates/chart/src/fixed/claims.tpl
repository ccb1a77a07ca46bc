{{- /*
Fails the install of a subchart if a step would also delete the claims of the release's other charts.
Takes a list of the step's target, $teardown and the files that may hold a StatefulSet. The target has:

  step     where the step is in the config
  labels   each label that it requires, with the values that it accepts
  words    the values that it requires, less the release's name and namespace
  pattern  its namePattern, if it has one
*/}}
{{- define "krm-teardown.VERSION.checkClaims" }}
  {{- $target := first . }}
  {{- $teardown := index . 1 }}
  {{- $root := $teardown.root }}
  {{- /* Under an alias, .Chart.Name is the alias. */}}
  {{- $name := print "-" ($root.Values.nameOverride | default $root.Chart.Name) "-" }}
  {{- $namesChart := contains $name (print "-" $target.words "-") }}
  {{- if and (contains "/charts/" $root.Template.BasePath) (not $namesChart) }}
    {{- include "krm-teardown.VERSION.readObjects" (rest .) }}
    {{- include "krm-teardown.VERSION.readClaims" (list $teardown $target) }}
    {{- $reachesSibling := not $target.pattern }}
    {{- range $claim := $teardown.claimNames }}
      {{- /* A sibling's name may start with this chart's. */}}
      {{- range list "-" $name }}
        {{- $sibling := printf "%s-%s%ssibling-0" $claim $root.Release.Name . }}
        {{- $reachesSibling = or $reachesSibling (regexMatch (print "^(" $target.pattern ")$") $sibling) }}
      {{- end }}
    {{- end }}

    {{- /* These labels are the same in all charts of a release, or change with an upgrade. */}}
    {{- $useless := list "release" "heritage" "chart" "version" "helm.sh/chart" }}
    {{- range list "instance" "managed-by" "part-of" "version" }}
      {{- $useless = append $useless (print "app.kubernetes.io/" .) }}
    {{- end }}
    {{- $advice := "" }}
    {{- $isNarrowed := false }}
    {{- range $key, $_ := $target.labels }}
      {{- $isNarrowed = or $isNarrowed (not (has $key $useless)) }}
    {{- end }}
    {{- if not $isNarrowed }}
      {{- $advice = "Add a label that only this chart's claims have, or a namePattern like data-$(fullname)-[0-9]+" }}
    {{- end }}
    {{- range $key, $value := $teardown.claimLabels }}
      {{- $isBetter := or (not (hasPrefix "Add the" $advice)) (contains $name (print "-" $value "-")) }}
      {{- if and $isBetter (not (has $key $useless)) (not (get $target.labels $key)) }}
        {{- $advice = printf "Add the label %s, which is %q on this chart's claims, to its selector" $key $value }}
      {{- end }}
    {{- end }}

    {{- if and $reachesSibling $advice }}
      {{- $cause := printf "as the subchart %s, %s would also delete" $root.Chart.Name $target.step }}
      {{- $cause = print $cause " the claims of the release's other charts" }}
      {{- fail (printf "teardown.yaml: %s. %s, or accept that with `includeForeign: true`" $cause $advice) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /*
Takes a list of $teardown and a target, and reads the StatefulSets of `$teardown.objects`. Sets
`$teardown.claimNames` to what claims' names may start with, and `$teardown.claimLabels` to the labels
that all the claims which the target selects have in common.
*/}}
{{- define "krm-teardown.VERSION.readClaims" }}
  {{- $teardown := first . }}
  {{- $target := last . }}
  {{- $names := list "data" }}
  {{- $selected := list }}
  {{- range $teardown.objects }}
    {{- $object := last . }}
    {{- if eq (toString $object.kind) "StatefulSet" }}
      {{- $podLabels := (($object.spec).selector).matchLabels | default dict }}
      {{- /* With persistence turned off, the step still deletes what the siblings have. */}}
      {{- range ($object.spec).volumeClaimTemplates | default (list dict) }}
        {{- $names = append $names ((.metadata).name | default "data") }}
        {{- $labels := merge dict $podLabels ((.metadata).labels | default dict) }}
        {{- $isSelected := true }}
        {{- range $key, $values := $target.labels }}
          {{- $hasValue := or (not $values) (has (toString (get $labels $key)) $values) }}
          {{- $isSelected = and $isSelected (hasKey $labels $key) $hasValue }}
        {{- end }}
        {{- if $isSelected }}
          {{- $selected = append $selected $labels }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- $common := dict }}
  {{- range $key, $value := first $selected | default dict }}
    {{- $_ := set $common $key (toString $value) }}
    {{- range $selected }}
      {{- if ne (toString (get . $key)) (toString $value) }}
        {{- $_ := unset $common $key }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- $_ := set $teardown "claimNames" $names }}
  {{- $_ := set $teardown "claimLabels" $common }}
{{- end }}
