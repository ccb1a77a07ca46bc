# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Deleting HelmReleases in the order of their `dependsOn`, where that is known only when the Job runs.

# Holds back each HelmRelease while another depends on it. A cycle goes all at once.
delete_dependents_first() {
  action=delete extra='{.spec.dependsOn}'
  #if go_on
  [ "${on_timeout-}" != go_on ] || on_timeout=delete_the_rest
  #end
  repeat find_objects delete_unneeded
}

delete_unneeded() {
  needed=$(lines "$rows" | cut -d ' ' -f 6- | grep -o '"name":"[^"]*' | cut -d '"' -f 4)
  unneeded=$(lines "$rows" | named_in "$needed" -v)
  delete_rows "${unneeded:-$rows}"
}

# Before the step goes on, it deletes those that were still held back.
delete_the_rest() {
  on_timeout=go_on
  repeat find_objects delete_rows
  exit 0
}
