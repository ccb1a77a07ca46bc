# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Deleting objects. The functions that wait return 1 when the time is up, and abort when a call fails.

# delete_rows ROWS: deletes those that are not being deleted yet.
delete_rows() {
  lines "$1" | awk -F '\t' '$2 == ""' | names_of | batches | while read -r batch; do
    kube delete "$type" $batch --cascade="$cascade" --ignore-not-found --wait=false || exit
  done || abort
}

delete_and_wait() {
  action="delete $type"
  find_objects
  while [ -n "$rows" ]; do
    delete_rows "$rows"
    find_objects
    [ -z "$rows" ] || pause || return 1
  done
}

# Holds back each HelmRelease while another dependsOn it. A cycle goes all at once.
delete_dependents_first() {
  action="delete $type" extra='{.spec.dependsOn[*].name}'
  find_objects
  while [ -n "$rows" ]; do
    unneeded=$(without "$(lines "$rows" | cut -f 4 | tr ' ' '\n')" "$rows")
    delete_rows "${unneeded:-$rows}"
    find_objects
    [ -z "$rows" ] || pause || return 1
  done
}

require_absent() {
  action="delete $type" honour_keep=no
  find_objects
  [ -z "$rows" ] || abort "the release cannot be uninstalled while these exist; nothing has been deleted"
}
