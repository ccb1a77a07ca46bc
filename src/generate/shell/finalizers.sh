# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# onTimeout: removeFinalizers

# remove_finalizers FIND: takes up to ten more seconds.
remove_finalizers() {
  echo 'warning: the time is up; removing finalizers, as onTimeout says'
  report 'still there' "$(lines "$rows" "$awaited" | grep .)"
  step_end=$(($(date +%s) + 10))
  repeat "$1" delete_and_clear
}

# Kubernetes' own protections stay: without them, a volume could be deleted under a pod that still writes to it.
delete_and_clear() {
  delete_rows
  stuck=$(lines "$rows" "$awaited" | grep ' deleted=[0-9][^ ]* finalizers=\[')
  for protection in '"kubernetes.io/pvc-protection"' '"kubernetes.io/pv-protection"' '"kubernetes.io/vac-protection"'; do
    set_finalizers "$(lines "$stuck" | grep -F "$protection" | grep -vF " finalizers=[$protection] ")" "[$protection]"
    stuck=$(lines "$stuck" | grep -vF "$protection")
  done
  set_finalizers "$stuck" null
}

# set_finalizers ROWS LIST
set_finalizers() { change "$1" patch --type=merge -p "{\"metadata\":{\"finalizers\":$2}}"; }
