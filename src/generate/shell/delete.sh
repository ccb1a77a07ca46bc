# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Deleting objects. The functions that wait return 1 when the step's time is up.

delete_and_wait() { action=delete; repeat find_objects delete_rows; }

# Holds back each HelmRelease while another dependsOn it. A cycle goes all at once.
delete_dependents_first() {
  action=delete extra='{.spec.dependsOn}'
  repeat find_objects delete_unneeded
}

delete_unneeded() {
  needed=$(lines "$rows" | cut -d ' ' -f 6- | grep -o '"name":"[^"]*' | cut -d '"' -f 4)
  unneeded=$(lines "$rows" | named_in "$needed" -v)
  delete_rows "${unneeded:-$rows}"
}

require_absent() {
  action=delete
  find_objects
  [ -z "$rows" ] || fail 'the release cannot be uninstalled while these exist; nothing has been deleted'
}
