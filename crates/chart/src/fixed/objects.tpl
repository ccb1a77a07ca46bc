{{- /*
The objects of a teardown. templates/teardown.yaml calls these templates, and adds what is
particular to its config: each role's `rules`, and each Job's list of steps.

  $teardown  a dict of the chart's dot, as `root`, and the config's `name` and settings
  $job       a dict of that `teardown`, an `event` and the Job's `deadline`, and optionally the
             event of the `otherJob`, the `kubeconfigs` Secrets to mount and more `annotations`
*/}}

{{- /* Prints what the objects' names start with. The hash keeps apart names that are cut. */}}
{{- define "krm-teardown.VERSION.namePrefix" }}
  {{- $release := .root.Release }}
  {{- $readable := printf "%s-%s" $release.Name .name | replace "." "-" | trunc 32 }}
  {{- $identity := list $release.Namespace $release.Name .root.Template.BasePath .name | join "/" }}
  {{- regexReplaceAll "-+$" $readable "" }}-{{ sha256sum $identity | trunc 8 }}
{{- end }}

{{- /*
Takes a dict of `teardown`, `name`, `namespace` (empty for none), `labels` and `annotations`. The
objects are marked as a chart's, so that a later pipeline does not take them for its own output.
*/}}
{{- define "krm-teardown.VERSION.metadata" -}}
metadata:
  name: {{ toJson .name }}
  {{- with .namespace }}
  namespace: {{ toJson . }}
  {{- end }}
  labels:
    {{- toYaml .labels | nindent 4 }}
  annotations:
    krm-teardown.dev/generated-by: {{ print "Chart/" .teardown.name | toJson }}
    {{- range $key, $value := .annotations }}
    {{ $key }}: {{ toYaml $value }}
    {{- end }}
    {{- if .teardown.localConfig }}
    config.kubernetes.io/local-config: "true"
    {{- end }}
{{- end }}

{{- /* Takes a $teardown. Prints the ConfigMaps from which the Jobs learn about their release. */}}
{{- define "krm-teardown.VERSION.markers" }}
  {{- $teardown := . }}
  {{- $markers := include "krm-teardown.VERSION.markerTable" . | fromYaml }}
  {{- /* The skip switch is first, so that a plain applier has made it before any Job. */}}
  {{- range $name := prepend (without (keys $markers | sortAlpha) "skip") "skip" }}
    {{- $marker := get $markers $name }}
    {{- $metadata := dict "teardown" $teardown "namespace" $teardown.root.Release.Namespace }}
    {{- $_ := set $metadata "name" (print (include "krm-teardown.VERSION.namePrefix" $teardown) "-" $name) }}
    {{- $_ := set $metadata "labels" $marker.labels }}
    {{- $_ := set $metadata "annotations" $marker.annotations }}
---
apiVersion: v1
kind: ConfigMap
{{ include "krm-teardown.VERSION.metadata" $metadata }}
data:
  reason: {{ toJson $marker.reason }}
  {{- end }}
{{- end }}

{{- /* The name of a $job, and of its own ServiceAccount. */}}
{{- define "krm-teardown.VERSION.jobName" }}
  {{- include "krm-teardown.VERSION.namePrefix" .teardown }}-{{ .event }}
{{- end }}

{{- /*
The metadata of one of a Job's hooks. Takes a dict of `job`, `name`, `namespace` and `weight`, and
optionally `annotations` that go over the usual ones.
*/}}
{{- define "krm-teardown.VERSION.hookMetadata" }}
  {{- $annotations := dict "helm.sh/hook" .job.event "helm.sh/hook-weight" (toString .weight) }}
  {{- $_ := set $annotations "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
  {{- /* Flux's kustomize-controller knows no hooks, and would apply this one. */}}
  {{- $_ := set $annotations "kustomize.toolkit.fluxcd.io/ssa" "Ignore" }}
  {{- /* Argo CD may go on without waiting for the Job, and would then delete the hooks too. */}}
  {{- $_ := set $annotations "argocd.argoproj.io/sync-options" "Delete=false" }}
  {{- $metadata := dict "teardown" .job.teardown "name" .name "namespace" .namespace }}
  {{- $_ := set $metadata "labels" (dict "krm-teardown.dev/hook" .job.event) }}
  {{- $_ := set $metadata "annotations" (mergeOverwrite $annotations (.annotations | default dict)) }}
  {{- include "krm-teardown.VERSION.metadata" $metadata }}
{{- end }}

{{- /*
Takes a $job. Prints its ServiceAccount, and the roles of its guard. The caller adds its own rules to
the last of them, which is the Role in the release's namespace.
*/}}
{{- define "krm-teardown.VERSION.account" }}
  {{- $name := include "krm-teardown.VERSION.jobName" . }}
  {{- $hook := dict "job" . "name" $name "namespace" .teardown.root.Release.Namespace "weight" 0 }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "krm-teardown.VERSION.hookMetadata" $hook }}
  {{- include "krm-teardown.VERSION.guardRoles" . }}
{{- end }}

{{- /*
Takes a list of a $job, a namespace (empty for a ClusterRole) and optionally an ending for the name.
Prints a binding, and then its role with one rule, to which the caller adds. That rule lets the Job
delete the binding, which is noted in the $job's `bindings`.
*/}}
{{- define "krm-teardown.VERSION.role" }}
  {{- $job := index . 0 }}
  {{- $namespace := index . 1 }}
  {{- $account := include "krm-teardown.VERSION.jobName" $job }}
  {{- $name := print $account (slice . 2 | join "") }}
  {{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
  {{- $hook := dict "job" $job "name" $name "namespace" $namespace }}
  {{- $_ := set $job "bindings" (append ($job.bindings | default list) (print $namespace "/" $name)) }}
  {{- /* Helm stops at a hook that is refused, and leaves the earlier ones. So all roles come first. */}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "krm-teardown.VERSION.hookMetadata" (set $hook "weight" 6) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ toJson $name }}
subjects:
- kind: ServiceAccount
  name: {{ toJson $account }}
  namespace: {{ toJson $job.teardown.root.Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "krm-teardown.VERSION.hookMetadata" (set $hook "weight" 5) }}
rules:
- {apiGroups: [rbac.authorization.k8s.io], resources: [{{ lower $kind }}bindings], verbs: [delete],
   resourceNames: [{{ toJson $name }}]}
{{- end }}

{{- /* Takes a $job. Prints the Job up to its container's `args`, which the caller adds. */}}
{{- define "krm-teardown.VERSION.job" }}
  {{- $name := include "krm-teardown.VERSION.jobName" . }}
  {{- $pod := .teardown.pod }}
  {{- $kubeconfigs := .kubeconfigs | default list | uniq }}
  {{- $annotations := .annotations | default dict }}
  {{- /* A failed Job stays, with its log. */}}
  {{- $_ := set $annotations "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
  {{- $_ := set $annotations "kustomize.toolkit.fluxcd.io/substitute" "disabled" }}
  {{- if .teardown.printLogs }}
    {{- $_ := set $annotations "helm.sh/hook-output-log-policy" "hook-succeeded,hook-failed" }}
    {{- $_ := set $annotations "ignore.krm-teardown.dev/flux-log-policy" "it is left out under Flux" }}
  {{- end }}
  {{- if $pod.serviceAccountName }}
    {{- $reason := "the config names an existing account" }}
    {{- $_ := set $annotations "ignore.krm-teardown.dev/missing-dependency" $reason }}
  {{- end }}
  {{- $hook := dict "job" . "name" $name "namespace" .teardown.root.Release.Namespace "weight" 10 }}
---
apiVersion: batch/v1
kind: Job
{{ include "krm-teardown.VERSION.hookMetadata" (set $hook "annotations" $annotations) }}
spec:
  {{- /* The Job runs once, and again only if its pod is evicted or preempted. */}}
  backoffLimit: 0
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions: [{type: DisruptionTarget, status: "True"}]
  activeDeadlineSeconds: {{ .deadline }}
  template:
    metadata:
      labels: {{ set (deepCopy $pod.labels) "krm-teardown.dev/hook" .event | toJson }}
      annotations: {{ toJson $pod.annotations }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $pod.serviceAccountName | default $name | toJson }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      {{- if $pod.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- $keys := list "securityContext" "tolerations" "nodeSelector" "affinity" }}
      {{- range $key := concat $keys (list "priorityClassName" "imagePullSecrets") }}
      {{- with get $pod $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      volumes:
      {{- /* In memory, so that listed objects, which may be Secrets, never reach the node's disk. */}}
      - name: home
        emptyDir: {medium: Memory}
      {{- range $index, $secret := $kubeconfigs }}
      {{- /* Optional: without its Secret the pod would never start, and no log would say why. */}}
      - name: kubeconfig-{{ $index }}
        secret: {secretName: {{ toJson $secret }}, optional: true}
      {{- end }}
      containers:
      - name: teardown
        image: {{ toJson $pod.image }}
        {{- with $pod.imagePullPolicy }}
        imagePullPolicy: {{ . }}
        {{- end }}
        resources: {{ toJson $pod.resources }}
        securityContext: {{ toJson $pod.containerSecurityContext }}
        volumeMounts:
        - {name: home, mountPath: /tmp}
        {{- range $index, $secret := $kubeconfigs }}
        - {name: kubeconfig-{{ $index }}, mountPath: /var/run/kubeconfigs/{{ $secret }}, readOnly: true}
        {{- end }}
        env:
        - {name: HOME, value: /tmp}
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
        - {name: JOB_NAME, valueFrom: {fieldRef: {fieldPath: "metadata.labels['job-name']"}}}
        - {name: GENERATED_AS, value: {{ toJson $name }}}
        - name: SKIP_REASON
          valueFrom:
            configMapKeyRef:
              name: {{ print (include "krm-teardown.VERSION.namePrefix" .teardown) "-skip" | toJson }}
              key: reason
              optional: true
        {{- if .teardown.root.Release.IsInstall }}
        - {name: IS_FIRST_INSTALL, value: "yes"}
        {{- end }}
        {{- with $pod.serviceAccountName }}
        - {name: EXISTING_ACCOUNT, value: {{ toJson . }}}
        {{- end }}
        {{- if .bindings }}
        {{- $own := print .teardown.root.Release.Namespace "/" $name }}
        - {name: BINDINGS, value: {{ prepend .bindings $own | uniq | join " " | toJson }}}
        {{- end }}
        {{- with $pod.imagePullSecrets }}
        {{- $secrets := list }}
        {{- range . }}
          {{- $secrets = append $secrets .name }}
        {{- end }}
        - {name: PULL_SECRETS, value: {{ join " " $secrets | toJson }}}
        {{- end }}
        {{- /* The runtime is in the Job itself, so that editing a ConfigMap cannot change it. */}}
        command:
        - /bin/sh
        - -c
        - |
          {{- include "krm-teardown.VERSION.runtime" . | nindent 10 }}
        - krm-teardown
{{- end }}
