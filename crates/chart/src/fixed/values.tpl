{{- /*
The chart's value `teardown`. Both `start` and `readValues` print nothing, and take a dict:

  root       the chart's dot
  globals    whether global values count (optional)
  lock       the settings that values may not change (optional)
  printLogs  as in the config, like `ownerNamespace` and `whenUnsure` (optional)
*/}}

{{- /* Sets `enabled` and `printLogs` in the dict, and adds the maps that are filled later. */}}
{{- define "krm-teardown.VERSION.start" }}
  {{- /* The layers of values, by path. In alphabetical order, each overrides the one before. */}}
  {{- $own := .root.Values.teardown }}
  {{- $layers := dict "teardown" $own }}
  {{- $isOff := and (kindIs "map" $own) (eq (toString $own.enabled) "false") }}
  {{- if and .globals (kindIs "map" .root.Values.global) (not $isOff) }}
    {{- $_ := set $layers "global" (pick .root.Values.global "imageRegistry" "imagePullSecrets") }}
    {{- $_ := set $layers "global.teardown" .root.Values.global.teardown }}
  {{- end }}
  {{- range $path, $layer := $layers }}
    {{- if include "krm-teardown.VERSION.isEmpty" $layer }}
      {{- $_ := unset $layers $path }}
    {{- else if not (kindIs "map" $layer) }}
      {{- fail (printf "%s must be a map; to turn the hooks off, set %s.enabled to false" $path $path) }}
    {{- end }}
  {{- end }}

  {{- $_ := set . "enabled" true }}
  {{- $_ := set . "printLogs" (not (empty .printLogs)) }}
  {{- include "krm-teardown.VERSION.readSwitch" (dict "into" . "key" "enabled" "layers" $layers) }}
  {{- if .enabled }}
    {{- include "krm-teardown.VERSION.readSwitch" (dict "into" . "key" "printLogs" "layers" $layers) }}
  {{- end }}
  {{- /* Only the Helm CLI knows its commit. Flux has Helm as a library, and crashes on printing logs. */}}
  {{- $_ := set . "isHelmLibrary" (empty .root.Capabilities.HelmVersion.GitCommit) }}
  {{- $_ := set . "printLogs" (and .printLogs (not .isHelmLibrary)) }}
  {{- $_ := set . "layers" $layers }}
  {{- $_ := set . "pod" dict }}
  {{- $_ := set . "given" dict }}
  {{- $_ := set . "on" dict }}
{{- end }}

{{- /* Prints "true" for null, "", {} and []. Helm's `empty` also takes false and 0. */}}
{{- define "krm-teardown.VERSION.isEmpty" }}
  {{- if has (toJson .) (list "null" `""` "{}" "[]") }}
    {{- true }}
  {{- end }}
{{- end }}

{{- /* Sets the boolean `key` of `into` from the `layers`. `--set-string` gives it as text. */}}
{{- define "krm-teardown.VERSION.readSwitch" }}
  {{- range $path, $layer := .layers }}
    {{- $value := get $layer $.key }}
    {{- if has (toString $value) (list "true" "false") }}
      {{- $_ := set $.into $.key (eq (toString $value) "true") }}
    {{- else if not (include "krm-teardown.VERSION.isEmpty" $value) }}
      {{- fail (printf "%s.%s must be true or false" $path $.key) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* Lays the values over the config's `pod`, `ownerNamespace` and `whenUnsure`, and fills in defaults. */}}
{{- define "krm-teardown.VERSION.readValues" }}
  {{- $root := .root }}
  {{- $schema := include "krm-teardown.VERSION.schema" $root | fromYaml }}
  {{- $pod := include "krm-teardown.VERSION.defaultPod" $root | fromYaml }}

  {{- /* No layer can remove these two defaults, so they are set aside until the end. */}}
  {{- $defaultTolerations := $pod.tolerations }}
  {{- $defaultUser := $pod.securityContext.runAsUser }}
  {{- $_ := set $pod "tolerations" list }}
  {{- $_ := unset $pod.securityContext "runAsUser" }}

  {{- $config := deepCopy (omit .pod "from") }}
  {{- include "krm-teardown.VERSION.merge" (dict "into" $pod "from" $config "schema" $schema.teardown) }}
  {{- $image := dict }}
  {{- include "krm-teardown.VERSION.changeImage" (dict "parts" $image "to" $pod.image) }}

  {{- /* The config's helpers are layers too. Their paths sort before those of the values. */}}
  {{- $layers := deepCopy .layers }}
  {{- range .pod.from }}
    {{- $path := printf "$(include %s)" . }}
    {{- $printed := include . $root | fromYaml }}
    {{- with $printed.Error }}
      {{- fail (printf "teardown.yaml: %s prints no map: %s" $path .) }}
    {{- end }}
    {{- $layer := dict }}
    {{- range list "image" "imagePullSecrets" "priorityClassName" "tolerations" "nodeSelector" "affinity" }}
      {{- if get $printed . }}
        {{- $_ := set $layer . (get $printed .) }}
      {{- end }}
    {{- end }}
    {{- $_ := set $layers $path $layer }}
  {{- end }}

  {{- $globalSecrets := list }}
  {{- $origins := dict }}
  {{- range $path, $layer := $layers }}
    {{- /* A copy, since `check` edits it. Helm adds `global` if a subchart is named teardown. */}}
    {{- $layer = deepCopy (omit $layer "enabled" "printLogs" "global") }}
    {{- $layerSchema := ternary $schema.global $schema.teardown (eq $path "global") }}
    {{- include "krm-teardown.VERSION.check" (dict "value" $layer "path" $path "schema" $layerSchema) }}

    {{- range $key, $value := $layer }}
      {{- $field := get $layerSchema.fields $key }}
      {{- $podKey := $field.sameAs | default $key }}
      {{- $lock := $field.lockedBy | default $podKey }}
      {{- if and (has $lock ($.lock | default list)) (hasKey $.layers $path) }}
        {{- fail (printf "%s.%s cannot be set: teardown.yaml locks the hooks' %s" $path $key $lock) }}
      {{- end }}
      {{- $_ := set $origins $podKey (print $path "." $key) }}

      {{- if has $key (list "ownerNamespace" "whenUnsure") }}
        {{- $_ := set $ $key ($value | default (get $ $key)) }}
      {{- else if eq $key "imageRegistry" }}
        {{- include "krm-teardown.VERSION.changeImage" (dict "parts" $image "to" (dict "registry" $value)) }}
      {{- else if eq $key "image" }}
        {{- include "krm-teardown.VERSION.changeImage" (dict "parts" $image "to" $value) }}
        {{- if and (kindIs "map" $value) $value.pullPolicy }}
          {{- $_ := set $pod "imagePullPolicy" $value.pullPolicy }}
        {{- end }}
      {{- else if and (eq $path "global") (eq $key "imagePullSecrets") }}
        {{- $globalSecrets = $value }}
      {{- else }}
        {{- $change := dict $podKey $value }}
        {{- include "krm-teardown.VERSION.merge" (dict "into" $pod "from" $change "schema" $layerSchema) }}
      {{- end }}
    {{- end }}
  {{- end }}

  {{- $_ := set $pod "image" (print $image.registry $image.repository $image.tag $image.digest) }}
  {{- $_ := set $pod "tolerations" (concat $defaultTolerations $pod.tolerations) }}

  {{- /* OpenShift gives each namespace its own range of users. */}}
  {{- $isOpenShift := $root.Capabilities.APIVersions.Has "security.openshift.io/v1" }}
  {{- if not (or $isOpenShift (hasKey $pod.securityContext "runAsUser")) }}
    {{- $_ := set $pod.securityContext "runAsUser" $defaultUser }}
  {{- end }}

  {{- /* Helm 4 applies hooks server-side, which refuses a pull secret that is listed twice. */}}
  {{- $secrets := list }}
  {{- range concat ($pod.imagePullSecrets | default list) $globalSecrets }}
    {{- $secret := ternary (dict "name" .) . (kindIs "string" .) }}
    {{- if and $secret.name (not (has $secret $secrets)) }}
      {{- $secrets = append $secrets $secret }}
    {{- end }}
  {{- end }}
  {{- $_ := unset $pod "imagePullSecrets" }}
  {{- if $secrets }}
    {{- $_ := set $pod "imagePullSecrets" $secrets }}
  {{- end }}

  {{- include "krm-teardown.VERSION.checkPod" (dict "pod" $pod "origins" $origins) }}
  {{- $_ := set . "pod" $pod }}
  {{- include "krm-teardown.VERSION.chooseOwners" . }}
{{- end }}

{{- /*
Lays the map `from` over the map `into`. A null removes its key. A map that the `schema` marks as
`merged` is laid over in the same way, and anything else replaces what was there.
*/}}
{{- define "krm-teardown.VERSION.merge" }}
  {{- range $key, $value := .from }}
    {{- $field := get ($.schema.fields | default dict) $key | default dict }}
    {{- if kindIs "invalid" $value }}
      {{- $_ := unset $.into $key }}
    {{- else if $field.merged }}
      {{- $merged := get $.into $key | default dict }}
      {{- include "krm-teardown.VERSION.merge" (dict "into" $merged "from" $value "schema" $field) }}
      {{- $_ := set $.into $key $merged }}
    {{- else }}
      {{- $_ := set $.into $key $value }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /*
Changes the `parts` of an image `to` a whole reference, or to a map of some parts. Each part keeps
its separator, as in "docker.io/", "clastix/kubectl", ":v1" and "@sha256:...".
*/}}
{{- define "krm-teardown.VERSION.changeImage" }}
  {{- $host := "^(localhost|[^/]*[.:][^/]*)/" }}
  {{- $parts := .parts }}
  {{- if kindIs "string" .to }}
    {{- $_ := set $parts "digest" (regexFind "@.*" .to) }}
    {{- $name := trimSuffix $parts.digest .to }}
    {{- $_ := set $parts "registry" (regexFind $host $name) }}
    {{- $_ := set $parts "tag" (regexFind ":[^:/]*$" $name) }}
    {{- $_ := set $parts "repository" ($name | trimPrefix $parts.registry | trimSuffix $parts.tag) }}
  {{- else }}
    {{- with .to.repository }}
      {{- /* Many charts have no `registry`, and start the repository with the host. */}}
      {{- $ownRegistry := ternary "" (regexFind $host .) (hasKey $.to "registry") }}
      {{- $_ := set $parts "registry" ($ownRegistry | default $parts.registry) }}
      {{- $_ := set $parts "repository" (trimPrefix $ownRegistry .) }}
    {{- end }}
    {{- with .to.registry }}
      {{- $_ := set $parts "registry" (print (trimSuffix "/" .) "/") }}
    {{- end }}
    {{- if and .to.tag (ne (print ":" .to.tag) $parts.tag) }}
      {{- /* The old digest would override the new tag. A tag may bring its own digest. */}}
      {{- $_ := set $parts "digest" (regexFind "@.*" .to.tag) }}
      {{- $_ := set $parts "tag" (print ":" (trimSuffix $parts.digest .to.tag)) }}
    {{- end }}
    {{- with .to.digest }}
      {{- $_ := set $parts "digest" (print "@" .) }}
    {{- end }}
  {{- end }}
{{- end }}
