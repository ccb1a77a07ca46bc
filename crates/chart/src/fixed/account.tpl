{{- /*
Takes a list of $teardown and some of the chart's template files, and renders those files. Sets
`$teardown.objects` to a list of pairs, each of a file and one of its objects. Prints nothing.
*/}}
{{- define "krm-teardown.VERSION.readObjects" }}
  {{- $teardown := first . }}
  {{- $objects := list }}
  {{- /* Helm renders these files too, so what they set in the values must not be set twice. */}}
  {{- $root := set (omit $teardown.root "Values") "Values" (deepCopy $teardown.root.Values) }}
  {{- range $file := rest . }}
    {{- /* Helm removes the words for a missing value from a file's output, but not from an include's. */}}
    {{- $text := include (print $root.Template.BasePath "/" $file) $root | replace "<no value>" "" }}
    {{- range regexSplit "(?m)^---" $text -1 }}
      {{- $document := fromYaml . }}
      {{- range ternary $document.items (list $document) (eq (toString $document.kind) "List") }}
        {{- $objects = append $objects (list $file (. | default dict)) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- $_ := set $teardown "objects" $objects }}
{{- end }}

{{- /*
Fails the install if the post-delete Job's existing ServiceAccount is deleted with the release. Takes
a list of $teardown and the chart's template files that may hold a ServiceAccount. Prints nothing.
*/}}
{{- define "krm-teardown.VERSION.checkAccount" }}
  {{- $teardown := first . }}
  {{- if $teardown.pod.serviceAccountName }}
    {{- include "krm-teardown.VERSION.readObjects" . }}
    {{- range $teardown.objects }}
      {{- include "krm-teardown.VERSION.checkAccountObject" (prepend . $teardown) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* Takes a list of $teardown, a template file and one of that file's objects. */}}
{{- define "krm-teardown.VERSION.checkAccountObject" }}
  {{- $teardown := index . 0 }}
  {{- $file := index . 1 }}
  {{- $object := index . 2 }}
  {{- if and (eq (toString $object.kind) "ServiceAccount") (eq (toString $object.apiVersion) "v1") }}
    {{- $account := $teardown.pod.serviceAccountName }}
    {{- $namespace := $teardown.root.Release.Namespace }}
    {{- $metadata := $object.metadata | default dict }}
    {{- $isInNamespace := eq (toString ($metadata.namespace | default $namespace)) $namespace }}
    {{- $annotations := $metadata.annotations | default dict }}
    {{- $marks := pick $annotations "helm.sh/hook" "argocd.argoproj.io/hook" "helm.sh/resource-policy" }}
    {{- $syncOptions := get $annotations "argocd.argoproj.io/sync-options" | toString | lower }}
    {{- $isHookOrKept := or $marks (contains "delete=false" $syncOptions) }}
    {{- if and (eq (toString $metadata.name) $account) $isInNamespace (not $isHookOrKept) }}
      {{- $cause := printf "ServiceAccount %q of templates/%s belongs to the release" $account $file }}
      {{- $effect := "so it is deleted before postDelete, and that Job could never start" }}
      {{- $advice := "an account that is made elsewhere or is a post-delete hook, or none" }}
      {{- $advice = printf "Let serviceAccountName name %s, or move the steps to preDelete" $advice }}
      {{- fail (printf "teardown.yaml: %s, %s. %s" $cause $effect $advice) }}
    {{- end }}
  {{- end }}
{{- end }}
