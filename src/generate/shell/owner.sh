# shellcheck shell=sh disable=SC2154
# The owner, which tells a real uninstall from one that Flux makes to remedy a failed install.

# Prints the reason to do nothing, if there is one.
check_owner() {
  owner="the owner, $kind $names${ns:+ in namespace $ns},"
  find_objects
  if [ -z "$rows" ]; then
    echo "$owner does not exist" >&2
  elif [ -n "$(lines "$rows" | cut -f 2)" ]; then
    echo "$owner is being deleted" >&2
  else
    echo "Teardown skipped: $owner exists and is not being deleted"
  fi
}
