{{- /*
Takes a $teardown, and sets in it whose objects the Jobs may read to see whether an uninstall is
meant. Helm cannot make a Role that its caller could not, so they ask only where that can help.
*/}}
{{- define "krm-teardown.VERSION.chooseOwners" }}
  {{- $served := .root.Capabilities.APIVersions }}
  {{- $servesFlux := false }}
  {{- range list "v2" "v2beta2" "v2beta1" }}
    {{- $servesFlux = or $servesFlux ($served.Has (print "helm.toolkit.fluxcd.io/" .)) }}
  {{- end }}
  {{- /* Without a cluster, `helm template` knows no kinds. */}}
  {{- $mayServeArgoCD := or ($served.Has "argoproj.io/v1alpha1/Application") (not ($served.Has "v1/ConfigMap")) }}

  {{- $given := .ownerNamespace | default "" }}
  {{- $_ := set . "asksFlux" (and .isHelmLibrary $servesFlux (ne $given "false")) }}
  {{- $_ := set . "asksArgoCD" (and (not .isHelmLibrary) $mayServeArgoCD (not (has $given (list "" "false")))) }}
  {{- $_ := set . "ownerNamespace" (and (or .asksFlux .asksArgoCD) $given | default .root.Release.Namespace) }}
{{- end }}

{{- /* Takes a $job. Prints options of its guard `meant`. */}}
{{- define "krm-teardown.VERSION.guardSettings" }}
  {{- $teardown := .teardown }}
  {{- with .otherJob }} --other-job {{ . }}{{ end }}
  {{- if $teardown.asksFlux }} --ask helmreleases{{ end }}
  {{- if $teardown.asksArgoCD }} --ask applications{{ end }}
  {{- if ne $teardown.ownerNamespace $teardown.root.Release.Namespace }}
    {{- print " --owner-namespace " (squote $teardown.ownerNamespace) }}
  {{- end }}
  {{- if eq (toString $teardown.whenUnsure) "run" }} --when-unsure run{{ end }}
{{- end }}

{{- /* Takes a $job. Prints the roles that its guard needs. */}}
{{- define "krm-teardown.VERSION.guardRoles" }}
  {{- $teardown := .teardown }}
  {{- $otherJob := .otherJob | default "" }}
  {{- /* A post-delete Job goes by the pre-delete Job's record, or under Argo CD by the live marker. */}}
  {{- if and $teardown.asksArgoCD (eq .event "pre-delete") }}
    {{- include "krm-teardown.VERSION.role" (list . $teardown.ownerNamespace "-owner") }}
- {apiGroups: [argoproj.io], resources: [applications], verbs: [get]}
  {{- else if and $teardown.asksFlux (ne $otherJob "pre-delete") }}
    {{- include "krm-teardown.VERSION.role" (list . $teardown.ownerNamespace "-owner") }}
- {apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases], verbs: [get]}
  {{- end }}
  {{- $prefix := include "krm-teardown.VERSION.namePrefix" $teardown }}
  {{- include "krm-teardown.VERSION.role" (list . $teardown.root.Release.Namespace) }}
- {apiGroups: [""], resources: [configmaps], verbs: [list],
   resourceNames: [{{ $prefix }}-install-begun, {{ $prefix }}-installed, {{ $prefix }}-live, {{ $prefix }}-record]}
  {{- if eq $otherJob "post-delete" }}
- {apiGroups: [""], resources: [configmaps], verbs: [patch], resourceNames: [{{ $prefix }}-record]}
  {{- else }}
- {apiGroups: [""], resources: [configmaps], verbs: [delete],
   resourceNames: [{{ $prefix }}-install-begun, {{ $prefix }}-installed, {{ $prefix }}-record]}
  {{- end }}
- {apiGroups: [""], resources: [events], verbs: [create]}
- {apiGroups: [batch], resources: [jobs], verbs: [list]}
  {{- /* A Job removes itself where its applier may leave it. */}}
- {apiGroups: [batch], resources: [jobs], verbs: [delete, patch],
   resourceNames: [{{ include "krm-teardown.VERSION.jobName" . | toJson }}]}
{{- end }}
