# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Removing finalizers that no controller is left to clear.

# remove_listed_finalizers FINALIZER...
remove_listed_finalizers() {
  if [ "${failed-no}" != no ] || [ -e unfinished ]; then
    echo 'warning: skipped: an earlier step has failed or left something, so these finalizers may still have work to do'
    touch unfinished
    exit 0
  fi
  printf '"%s"\n' "$@" >unwanted
  action=edit
  repeat find_finalized drop_unwanted
}

find_finalized() { find_objects; rows=$(lines "$rows" | grep -Ff unwanted); }

# The patch fails if the list has changed since the look, so that it never drops or restores another finalizer.
drop_unwanted() {
  for old in $(lines "$rows" | cut -d ' ' -f 5 | cut -d = -f 2- | sort -u); do
    new=$(lines "$old" | tr -d '[]' | tr , '\n' | grep -vxFf unwanted | paste -sd , -) path='"path":"/metadata/finalizers"'
    change "$(lines "$rows" | grep -F " finalizers=$old ")" patch --type=json \
      -p "[{\"op\":\"test\",$path,\"value\":$old},{\"op\":\"replace\",$path,\"value\":[$new]}]"
  done
}
