# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Patching objects.

# patch_objects PATCH: applies it once to each object.
## Flux's kustomize-controller undoes what kubectl's own field managers set.
patch_objects() {
  patch=$1 patch_flags='--type=merge --field-manager=krm-teardown' printed='jsonpath={.metadata.uid}{"\n"}'
  action=$(printf "patch %s -p '%s'" "$patch_flags" "$patch") patched=''
  repeat find_unpatched patch_rows
}

## Each line of $patched starts with a uid.
find_unpatched() {
  find_objects
  rows=$(lines "$found" | to_be_kept -v | with_uid "$(lines "$patched" | cut -d ' ' -f 1)" -v | cut -f 1)
}
patch_rows() { change "$rows" patch $patch_flags -p "$patch"; patched=$(lines "$patched" "$answer" | grep .); }
