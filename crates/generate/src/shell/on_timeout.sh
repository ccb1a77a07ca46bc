# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# What a step's `onTimeout` can ask for.

# Logs what remains and passes the step, unless its last change ended in an error.
go_on() {
  [ -z "$error" ] || return 0
  echo 'warning: the time is up; going on, as onTimeout says'
  describe_rest
  touch unfinished
  exit 0
}

# Takes up to ten more seconds, and ends the step.
remove_finalizers() {
  echo 'warning: the time is up; removing finalizers, as onTimeout says'
  step_end=$(($(date +%s) + 10)) on_timeout=''
  repeat "$find" delete_and_clear
  exit 0
}

# Earlier objects may have used up the step's time. These still get ten seconds to go before they lose their finalizers.
allow_ten_seconds() { [ "$(seconds_left)" -ge 10 ] || step_end=$(($(date +%s) + 10 < job_end ? $(date +%s) + 10 : job_end)); }

# Kubernetes' own protections stay: without them, a volume could be deleted under a pod that still writes to it.
delete_and_clear() {
  delete_rows
  stuck=$(lines "$rows" "$awaited" | being_deleted | grep ' finalizers=\[')
  for protection in '"kubernetes.io/pvc-protection"' '"kubernetes.io/pv-protection"' '"kubernetes.io/vac-protection"'; do
    set_finalizers "$(lines "$stuck" | grep -F "$protection" | grep -vF " finalizers=[$protection] ")" "[$protection]"
    stuck=$(lines "$stuck" | grep -vF "$protection")
  done
  set_finalizers "$stuck" null
}

# set_finalizers ROWS LIST
set_finalizers() { change "$1" patch --type=merge -p "{\"metadata\":{\"finalizers\":$2}}"; }
