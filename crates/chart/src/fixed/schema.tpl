{{- /*
The API server first sees a delete hook at the uninstall, when it is too late to fix a value. So
this file fails the install for a value that the server would refuse then.

The keywords of the schema:

  type       string (the default), boolean, integer, or scalar: any of them, turned into a string
  fields     a map with these keys; `required` lists those that it needs
  values     a map with any keys, whose syntax is `keys`
  refused    keys that a map may not have, by reason
  items      a list; `uniqueBy` is a field in which its items must differ
  orString   the schema to use instead, if the value is a string
  enum       the allowed values
  range      the lowest and the highest number
  pattern    what all of the text must match, and `not` what none of it may; `means` explains both
  rule       a template that prints what else is wrong with the value
  keepEmpty  "" or {} has a meaning here. Elsewhere an empty value counts as not given

For `readValues`: a `merged` map is overridden key by key, `sameAs` marks another spelling of a key of
the pod, and `lockedBy` names the entry of `lock` that covers a key.
*/}}
{{- define "krm-teardown.VERSION.schema" }}
{{- $dnsLabel := "[a-z0-9]([-a-z0-9]*[a-z0-9])?" }}
{{- $dnsName := printf "%s([.]%s)*" $dnsLabel $dnsLabel }}
{{- $word := "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?" }}
{{- $digest := "[a-z0-9]+([-+._][a-z0-9]+)*:[0-9a-fA-F]{32,}" }}
shared:
  - &string {type: string}
  - &boolean {type: boolean}
  - &id {type: integer, range: [0, 2147483647]}
  - &weight {type: integer, range: [1, 100]}
  - &name
    pattern: '{{ $dnsName }}'
    not: '.{254}'
    means: a name of up to 253 lower-case letters, digits, "-" and "."
  - &labelKey
    pattern: '({{ $dnsName }}/)?{{ $word }}'
    not: '[^/]{254}'
    means: a key such as example.com/team, with up to 63 letters, digits and "-_." after the "/"
  - &labelValue
    pattern: '({{ $word }})?'
    means: up to 63 letters, digits and "-_.", with a letter or digit at each end
  - &labelText {<<: *labelValue, type: scalar, keepEmpty: true}
  - &pullPolicy {enum: [Always, IfNotPresent, Never]}
  - &pullSecrets {items: {fields: {name: *string}, orString: *string}}
  - &registry
    pattern: '[][\w.:-]+(/[\w.:-]+)*/?'
    means: a host with an optional port and path, such as mirror.example.com:5000/hub

  - &quantities
    keys:
      <<: *labelKey
      pattern: 'cpu|memory|ephemeral-storage|hugepages-{{ $word }}|{{ $dnsName }}/{{ $word }}'
      means: cpu, memory, ephemeral-storage, hugepages-SIZE or a name such as example.com/gpu
    values:
      type: scalar
      pattern: '[+]?(\d+[.]?\d*|[.]\d+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?\d+)?'
      means: a quantity such as 100m or 64Mi, and not negative

  - &profileType {enum: [RuntimeDefault, Localhost, Unconfined]}
  - &podOrContainerSecurity
    runAsUser: *id
    runAsGroup: *id
    runAsNonRoot: *boolean
    seLinuxOptions: {fields: {user: *string, role: *string, type: *string, level: *string}}
    seccompProfile:
      fields:
        type: *profileType
        localhostProfile: {pattern: '[^/].*', not: '(^|/)[.][.](/|$)', means: a relative path without ".."}
      required: [type]
      rule: profileFault
    appArmorProfile:
      fields:
        type: *profileType
        localhostProfile: {pattern: '\S(.*\S)?', means: a name without spaces around it}
      required: [type]
      rule: profileFault
    windowsOptions:
      fields:
        gmsaCredentialSpec: *string
        gmsaCredentialSpecName: *name
        runAsUserName: *string
        hostProcess: {type: boolean, enum: [false]}

  - &nodeRequirement
    fields: &nodeRequirementFields
      key: *labelKey
      operator: {enum: [In, NotIn, Exists, DoesNotExist, Gt, Lt]}
      values: {items: *labelValue}
    required: [key, operator]
    rule: requirementFault
  - &nodeFields
    items:
      <<: *nodeRequirement
      fields: {key: {enum: [metadata.name]}, operator: {enum: [In, NotIn]}, values: {items: *name}}
      rule: nodeFieldFault
  - &labelSelector
    keepEmpty: true
    fields:
      matchLabels: {keys: *labelKey, values: {<<: *labelValue, keepEmpty: true}}
      matchExpressions:
        items:
          <<: *nodeRequirement
          fields: {<<: *nodeRequirementFields, operator: {enum: [In, NotIn, Exists, DoesNotExist]}}
  - &podAffinityTerm
    fields:
      topologyKey: *labelKey
      labelSelector: *labelSelector
      namespaceSelector: *labelSelector
      namespaces: {items: {pattern: '{{ $dnsLabel }}', not: '.{64}', means: the name of a namespace}}
      matchLabelKeys: {items: *labelKey}
      mismatchLabelKeys: {items: *labelKey}
    required: [topologyKey]
    rule: podAffinityFault
  - &podAffinity
    fields:
      requiredDuringSchedulingIgnoredDuringExecution: {items: *podAffinityTerm}
      preferredDuringSchedulingIgnoredDuringExecution:
        items:
          fields: {weight: *weight, podAffinityTerm: *podAffinityTerm}
          required: [weight, podAffinityTerm]

global:
  fields:
    imageRegistry: {<<: *registry, lockedBy: image}
    imagePullSecrets: *pullSecrets

teardown:
  fields:
    image:
      orString: {pattern: '[!-~]+', means: the name of an image}
      fields:
        registry: *registry
        repository:
          pattern: '([][\w.:-]+/)?[a-z0-9][a-z0-9._/-]*'
          means: a lower-case path such as clastix/kubectl, without a tag
        tag:
          type: scalar
          pattern: '\w[\w.-]{0,127}(@{{ $digest }})?'
          means: up to 128 letters, digits and "-_."
          rule: tagFault
        digest: {pattern: '{{ $digest }}', means: 'a digest such as sha256:HEX'}
        pullPolicy: *pullPolicy
    imagePullPolicy: {<<: *pullPolicy, lockedBy: image}
    imagePullSecrets: *pullSecrets
    priorityClassName: *name
    serviceAccountName: *name

    ownerNamespace: {type: scalar, pattern: '{{ $dnsLabel }}', not: '^true$|.{64}', means: 'a namespace, or false'}
    whenUnsure: {enum: [skip, run]}

    labels: &labels
      merged: true
      keys: *labelKey
      values: *labelText
      refused:
        is set by Kubernetes:
          [job-name, controller-uid, batch.kubernetes.io/job-name, batch.kubernetes.io/controller-uid]
    podLabels: {<<: *labels, sameAs: labels}
    annotations: &annotations
      merged: true
      keys: {<<: *labelKey, pattern: '(?i)({{ $dnsName }}/)?{{ $word }}'}
      values: {type: scalar, keepEmpty: true}
      fields:
        controller.kubernetes.io/pod-deletion-cost:
          {type: scalar, pattern: '0|-?[1-9]\d*', means: a whole number, range: [-2147483648, 2147483647]}
      refused:
        is set by Kubernetes: [kubernetes.io/config.mirror]
    podAnnotations: {<<: *annotations, sameAs: annotations}

    resources:
      fields:
        requests: *quantities
        limits: *quantities
        claims: {items: {fields: {name: *string}}}
      rule: resourcesFault

    securityContext:
      merged: true
      fields:
        <<: *podOrContainerSecurity
        fsGroup: *id
        fsGroupChangePolicy: {enum: [Always, OnRootMismatch]}
        supplementalGroups: {items: *id}
        supplementalGroupsPolicy: {enum: [Merge, Strict]}
        seLinuxChangePolicy: {enum: [Recursive, MountOption]}
        sysctls:
          uniqueBy: name
          items:
            fields:
              name:
                pattern: '([a-z0-9]([-_a-z0-9]*[a-z0-9])?[./])*[a-z0-9]([-_a-z0-9]*[a-z0-9])?'
                not: '.{254}'
                means: a name such as net.ipv4.tcp_syncookies
              value: *string
            required: [name]
      refused:
        belongs in containerSecurityContext:
          [allowPrivilegeEscalation, capabilities, privileged, procMount, readOnlyRootFilesystem]
    containerSecurityContext:
      merged: true
      lockedBy: securityContext
      fields:
        <<: *podOrContainerSecurity
        allowPrivilegeEscalation: *boolean
        capabilities: {merged: true, fields: {add: {items: *string}, drop: {items: *string}}}
        privileged: *boolean
        procMount: {enum: [Default]}  # Unmasked needs a user namespace, which the pod does not have.
        readOnlyRootFilesystem: *boolean
      refused:
        belongs in securityContext:
          [fsGroup, fsGroupChangePolicy, seLinuxChangePolicy, supplementalGroups,
           supplementalGroupsPolicy, sysctls]

    nodeSelector: {merged: true, keys: *labelKey, values: *labelText}
    tolerations:
      items:
        fields:
          key: *labelKey
          operator:
            enum:
              - Equal
              - Exists
              {{- if semverCompare ">=1.35.0-0" .Capabilities.KubeVersion.Version }}
              - Gt
              - Lt
              {{- end }}
          value: *labelValue
          effect: {enum: [NoSchedule, PreferNoSchedule, NoExecute]}
          tolerationSeconds: {type: integer}
        rule: tolerationFault
    affinity:
      merged: true
      lockedBy: nodeSelector
      fields:
        podAffinity: *podAffinity
        podAntiAffinity: *podAffinity
        nodeAffinity:
          fields:
            requiredDuringSchedulingIgnoredDuringExecution:
              fields:
                nodeSelectorTerms:
                  items: {fields: {matchExpressions: {items: *nodeRequirement}, matchFields: *nodeFields}}
            preferredDuringSchedulingIgnoredDuringExecution:
              items:
                required: [weight]
                fields:
                  weight: *weight
                  preference:
                    fields:
                      matchFields: *nodeFields
                      matchExpressions:
                        items:  # The server takes any text as the value of a mere preference.
                          <<: *nodeRequirement
                          fields: {<<: *nodeRequirementFields, values: {items: *string}}
{{- end }}

{{- /*
Fails the render unless `value` fits `schema`; `path` names the value in the message, and `isEntry`
says that it is in a map. Edits the maps in `value`: empty entries go, and scalars become strings.
*/}}
{{- define "krm-teardown.VERSION.check" }}
  {{- $schema := .schema }}
  {{- if and $schema.orString (kindIs "string" .value) }}
    {{- include "krm-teardown.VERSION.checkScalar" (dict "value" .value "path" .path "schema" $schema.orString) }}
  {{- else if or $schema.fields $schema.values }}
    {{- include "krm-teardown.VERSION.checkMap" . }}
  {{- else if $schema.items }}
    {{- include "krm-teardown.VERSION.checkList" . }}
  {{- else }}
    {{- include "krm-teardown.VERSION.checkScalar" . }}
  {{- end }}
  {{- $isNotGiven := and .isEntry (include "krm-teardown.VERSION.isEmpty" .value) }}
  {{- if and $schema.rule (not $isNotGiven) }}
    {{- with include (print "krm-teardown.VERSION." $schema.rule) .value | trim }}
      {{- /* A rule that loops prints a line for each fault. */}}
      {{- fail (print $.path " " (splitList "\n" . | first)) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- define "krm-teardown.VERSION.checkMap" }}
  {{- $map := .value }}
  {{- $schema := .schema }}
  {{- if not (kindIs "map" $map) }}
    {{- fail (printf "%s must be a %s" .path (ternary "string or a map" "map" (hasKey $schema "orString"))) }}
  {{- end }}
  {{- range $key, $value := $map }}
    {{- $path := print $.path "." $key }}
    {{- $field := get ($schema.fields | default dict) $key | default $schema.values | default dict }}
    {{- if kindIs "invalid" $value }}
      {{- /* In a merged map the null has yet to remove the entry of an earlier layer. */}}
      {{- if not $schema.merged }}
        {{- $_ := unset $map $key }}
      {{- end }}
    {{- else }}
      {{- range $reason, $keys := $schema.refused }}
        {{- if has $key $keys }}
          {{- fail (print $path " " $reason) }}
        {{- end }}
      {{- end }}
      {{- if not $field }}
        {{- $known := keys $schema.fields | sortAlpha | join ", " }}
        {{- fail (printf "%s is not a known value; use one of %s" $path $known) }}
      {{- end }}
      {{- with $schema.keys }}
        {{- include "krm-teardown.VERSION.checkScalar" (dict "value" $key "path" (print $.path " key") "schema" .) }}
      {{- end }}
      {{- if or $field.keepEmpty (not (include "krm-teardown.VERSION.isEmpty" $value)) }}
        {{- include "krm-teardown.VERSION.check" (dict "value" $value "path" $path "schema" $field "isEntry" true) }}
      {{- end }}
      {{- /* Asked again, since the check may have emptied a map. */}}
      {{- if and (not $field.keepEmpty) (include "krm-teardown.VERSION.isEmpty" $value) }}
        {{- $_ := unset $map $key }}
      {{- else if and (eq $field.type "scalar") (not (kindIs "string" $value)) }}
        {{- $_ := set $map $key (toJson $value) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- /* An entry with only empty fields counts as not given, but an item of a list stays. */}}
  {{- if or $map (not .isEntry) }}
    {{- range $schema.required }}
      {{- if not (hasKey $map .) }}
        {{- fail (printf "%s.%s is missing" $.path .) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}

{{- define "krm-teardown.VERSION.checkList" }}
  {{- if not (kindIs "slice" .value) }}
    {{- fail (printf "%s must be a list" .path) }}
  {{- end }}
  {{- $seen := list }}
  {{- range $index, $item := .value }}
    {{- $path := printf "%s[%d]" $.path $index }}
    {{- include "krm-teardown.VERSION.check" (dict "value" $item "path" $path "schema" $.schema.items) }}
    {{- with $.schema.uniqueBy }}
      {{- if has (get $item .) $seen }}
        {{- fail (printf "%s.%s %q is given twice" $path . (get $item .)) }}
      {{- end }}
      {{- $seen = append $seen (get $item .) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- define "krm-teardown.VERSION.checkScalar" }}
  {{- $schema := .schema }}
  {{- $type := $schema.type | default "string" }}
  {{- $isString := kindIs "string" .value }}
  {{- /* A number from a values file is a float, which toString would print as 1.00066e+09. */}}
  {{- $json := toJson .value }}
  {{- $text := ternary .value $json $isString }}
  {{- $invalid := printf "%s %s is not valid: it must be" .path $json }}
  {{- if and (eq $type "boolean") (not (kindIs "bool" .value)) }}
    {{- fail (print $invalid " true or false, without quotes") }}
  {{- else if and (eq $type "integer") (not (regexMatch `^-?\d{1,18}$` $json)) }}
    {{- fail (print $invalid " a whole number, without quotes") }}
  {{- else if has (kindOf .value) (list "map" "slice" "invalid") }}
    {{- fail (printf "%s must be a string" .path) }}
  {{- else if and (eq $type "string") (not $isString) }}
    {{- fail (printf "%s must be a string: put %s in quotes" .path $json) }}
  {{- else if and $schema.enum (not (has .value $schema.enum)) }}
    {{- fail (print $invalid " " (join " or " $schema.enum)) }}
  {{- else if and $schema.pattern (not (regexMatch (printf "^(%s)$" $schema.pattern) $text)) }}
    {{- fail (print $invalid " " $schema.means) }}
  {{- else if and $schema.not (regexMatch $schema.not $text) }}
    {{- fail (print $invalid " " $schema.means) }}
  {{- end }}
  {{- with $schema.range }}
    {{- if or (lt (float64 $text) (float64 (first .))) (gt (float64 $text) (float64 (last .))) }}
      {{- fail (printf "%s from %d to %d" $invalid (first . | int64) (last . | int64)) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* The rules. Each takes a value of the right shape, and prints what is wrong with it, if any. */}}

{{- define "krm-teardown.VERSION.tagFault" }}
  {{- if not (or (kindIs "string" .) (regexMatch `^\d{1,15}([.]\d\d+)?$` (toJson .))) }}
    must be in quotes: YAML reads it as {{ toJson . }}, which may not be what was written
  {{- end }}
{{- end }}

{{- define "krm-teardown.VERSION.profileFault" }}
  {{- if and (eq .type "Localhost") (not .localhostProfile) }}
    needs a localhostProfile, since its type is Localhost
  {{- else if and (ne .type "Localhost") .localhostProfile }}
    has a localhostProfile, so its type must be Localhost
  {{- end }}
{{- end }}

{{- define "krm-teardown.VERSION.tolerationFault" }}
  {{- if and (ne .operator "Exists") (not .key) }}
    needs a key, or the operator Exists
  {{- else if and (eq .operator "Exists") .value }}
    takes no value, since its operator is Exists
  {{- else if and (hasKey . "tolerationSeconds") (ne .effect "NoExecute") }}
    has tolerationSeconds, so its effect must be NoExecute
  {{- end }}
{{- end }}

{{- define "krm-teardown.VERSION.requirementFault" }}
  {{- $count := len (.values | default list) }}
  {{- if and (has .operator (list "In" "NotIn")) (eq $count 0) }}
    needs values, since its operator is {{ .operator }}
  {{- else if and (has .operator (list "Exists" "DoesNotExist")) (ne $count 0) }}
    takes no values, since its operator is {{ .operator }}
  {{- else if and (has .operator (list "Gt" "Lt")) (ne $count 1) }}
    needs exactly one value, since its operator is {{ .operator }}
  {{- end }}
{{- end }}

{{- define "krm-teardown.VERSION.nodeFieldFault" }}
  {{- if ne (len (.values | default list)) 1 }}
    needs exactly one value
  {{- end }}
{{- end }}

{{- define "krm-teardown.VERSION.podAffinityFault" }}
  {{- if and (or .matchLabelKeys .mismatchLabelKeys) (not (hasKey . "labelSelector")) }}
    needs a labelSelector, since it has matchLabelKeys or mismatchLabelKeys
  {{- end }}
  {{- $selector := .labelSelector | default dict }}
  {{- $otherKeys := concat (.mismatchLabelKeys | default list) (keys ($selector.matchLabels | default dict)) }}
  {{- range $selector.matchExpressions }}
    {{- $otherKeys = append $otherKeys .key }}
  {{- end }}
  {{- range .matchLabelKeys }}
    {{- if has . $otherKeys }}
      has {{ . }} in matchLabelKeys, and also in labelSelector or mismatchLabelKeys
    {{- end }}
  {{- end }}
{{- end }}

{{- define "krm-teardown.VERSION.resourcesFault" }}
  {{- $requests := .requests | default dict }}
  {{- $limits := .limits | default dict }}
  {{- if .claims }}
    cannot have claims: the pod has no resourceClaims
  {{- end }}
  {{- /* A request that is not given equals its limit. */}}
  {{- range $name, $quantity := merge (dict) $requests $limits }}
    {{- $request := include "krm-teardown.VERSION.amount" $quantity | float64 }}
    {{- $limit := include "krm-teardown.VERSION.amount" (get $limits $name) | float64 }}
    {{- $isExtended := and (contains "/" $name) (not (contains "kubernetes.io/" $name)) }}
    {{- $isHugePages := hasPrefix "hugepages-" $name }}
    {{- if and (hasKey $limits $name) (gt $request $limit) }}
      requests {{ $quantity }} of {{ $name }}, which is above the limit of {{ get $limits $name }}
    {{- else if and (or $isExtended $isHugePages) (or (not (hasKey $limits $name)) (ne $request $limit)) }}
      needs a limit for {{ $name }} that equals the request
    {{- else if and $isExtended (ne $request (floor $request)) }}
      needs a whole number of {{ $name }}
    {{- else if and $isHugePages (not (or $requests.cpu $requests.memory $limits.cpu $limits.memory)) }}
      needs cpu or memory beside {{ $name }}
    {{- else if $isHugePages }}
      {{- $pageSize := include "krm-teardown.VERSION.amount" (trimPrefix "hugepages-" $name) | float64 }}
      {{- if or (lt $pageSize 1.0) (mod $request $pageSize) }}
        needs whole pages of {{ $name }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* Prints a quantity, such as 64Mi, as a plain number. */}}
{{- define "krm-teardown.VERSION.amount" }}
  {{- $factors := dict "n" 1e-9 "u" 1e-6 "m" 1e-3 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "P" 1e15 "E" 1e18 }}
  {{- $factors = merge $factors (dict "Ki" 0x1p10 "Mi" 0x1p20 "Gi" 0x1p30 "Ti" 0x1p40 "Pi" 0x1p50 "Ei" 0x1p60) }}
  {{- $suffix := regexFind "[A-Za-z]*$" . }}
  {{- mulf (trimSuffix $suffix .) (get $factors $suffix | default 1) }}
{{- end }}

{{- /*
Fails the render if settings from different layers do not fit together in the final `pod`. `origins`
has the path of the last value that changed each key.
*/}}
{{- define "krm-teardown.VERSION.checkPod" }}
  {{- $container := .pod.containerSecurityContext }}
  {{- $containerPath := .origins.containerSecurityContext }}
  {{- $podPath := .origins.securityContext | default "teardown.yaml: pod.securityContext" }}

  {{- if eq (toJson $container.allowPrivilegeEscalation) "false" }}
    {{- if $container.privileged }}
      {{- fail (print $containerPath ".privileged needs allowPrivilegeEscalation: true") }}
    {{- else if has "CAP_SYS_ADMIN" (dig "capabilities" "add" list $container) }}
      {{- fail (print $containerPath ": CAP_SYS_ADMIN needs allowPrivilegeEscalation: true") }}
    {{- end }}
  {{- end }}

  {{- /* The server accepts this one, but the kubelet would never start the container. */}}
  {{- $user := coalesce (pick $container "runAsUser") .pod.securityContext }}
  {{- $nonRoot := coalesce (pick $container "runAsNonRoot") .pod.securityContext }}
  {{- if and $user $nonRoot (eq (toJson $user.runAsUser) "0") $nonRoot.runAsNonRoot }}
    {{- $path := ternary $containerPath $podPath (hasKey $container "runAsUser") }}
    {{- fail (print $path ".runAsUser is 0, which needs runAsNonRoot: false") }}
  {{- end }}

  {{- range .pod.securityContext.sysctls }}
    {{- if and $.pod.hostNetwork (regexMatch "^net[./]" .name) }}
      {{- fail (printf "%s.sysctls cannot set %s: the pod is in the node's network" $podPath .name) }}
    {{- end }}
  {{- end }}

  {{- $bytes := 0 }}
  {{- range $key, $value := .pod.annotations }}
    {{- $bytes = add $bytes (len $key) (len $value) }}
  {{- end }}
  {{- if gt $bytes 262144 }}
    {{- fail (print (.origins.annotations | default "teardown.yaml: pod.annotations") " is larger than 256 KiB") }}
  {{- end }}
{{- end }}
