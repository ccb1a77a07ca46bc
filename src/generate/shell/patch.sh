# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Patching objects.

# patch_batches TYPE FLAG...: patches the batches on stdin. An object that has just gone is no failure.
patch_batches() {
  while read -r batch; do
    if ! answer=$(kube patch "$@" --type=merge $batch 2>&1); then
      if lines "$answer" | grep -qvE '^([^ ]+ patched( \(no change\))?$|Error from server \(NotFound\)|Warning: )'; then
        lines "$answer" >&2
        return 1
      fi
    fi
    lines "$answer"
  done
}

# Flux's kustomize-controller undoes what kubectl's own field managers set.
suspend_objects() {
  action="patch $type --type=merge -p '{\"spec\":{\"suspend\":true}}' --field-manager=flux-client-side-apply"
  find_objects
  lines "$rows" | names_of | batches |
    patch_batches "$type" -p '{"spec":{"suspend":true}}' --field-manager=flux-client-side-apply || abort
}

# clear_finalizers TYPE ROWS: only of objects that are being deleted.
clear_finalizers() {
  lines "$2" | awk -F '\t' '$2 != "" && $3 != ""' | names_of | batches |
    patch_batches "$1" -p '{"metadata":{"finalizers":null}}' || abort
}

start_overtime() {
  echo 'warning: the time is up; removing finalizers, as onTimeout says' >&2
  describe_rest
  step_end=$(($(date +%s) + 10))
}

force_and_wait() {
  start_overtime
  while [ -n "$rows" ]; do
    delete_rows "$rows"
    clear_finalizers "$type" "$rows"
    find_objects
    [ -z "$rows" ] || pause || return 1
  done
}
