# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Suspending HelmReleases.

# Flux's kustomize-controller undoes what kubectl's own field managers set, so this uses one of Flux's.
suspend_objects() {
  patch='{"spec":{"suspend":true}}' patch_flags='--type=merge --field-manager=flux-client-side-apply'
  action="patch $patch_flags -p '$patch'" extra='suspend={.spec.suspend}'
  repeat find_unsuspended suspend_rows
}

find_unsuspended() { find_objects; rows=$(lines "$rows" | grep -v ' suspend=true$'); }
suspend_rows() { change "$rows" patch $patch_flags -p "$patch"; }
