# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# The owner, which tells a real uninstall from one that Flux makes to remedy a failed install.

# Leaves the file `skipped` if the teardown must do nothing.
check_owner() {
  owner="the owner, $kind $names${namespace:+ in namespace $namespace},"
  # With $type empty, a failure does not present the owner as something that is left to delete.
  owner_type=$type type=''
  list "$owner_type" '' '' "$names"
  if [ -z "$found" ]; then
    echo "$owner does not exist"
  elif lines "$found" | cut -d ' ' -f 4 | grep -q '^deleted=[0-9]'; then
    echo "$owner is being deleted"
  else
    echo "Teardown skipped: $owner exists and is not being deleted"
    touch skipped
  fi
}
