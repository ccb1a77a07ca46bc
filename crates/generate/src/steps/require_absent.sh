# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Refusing an uninstall.

# These objects are not the teardown's to delete. With $type empty, the log suggests no command for that.
require_absent() {
  find_objects
  type=''
  [ -z "$dry_run" ] || { would 'stop at' "$rows"; return; }
  #if pass_over_error
  [ -z "$rows" ] || touch refused
  #end
  [ -z "$rows" ] || fail 'the release cannot be uninstalled while these exist; nothing has been deleted'
}
