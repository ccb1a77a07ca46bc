# shellcheck shell=sh disable=SC2034,SC2154
# DataVolumes, each of which owns a claim of its own name.

# Sets $rows to the DataVolumes, and $claims to the claims that must go with them or with earlier ones.
find_data_volumes() {
  find_objects
  volumes=$rows rows=''
  found=$(fetch persistentvolumeclaims '' '') || abort
  rows=$volumes
  spare_kept 'its claim' "$(only "$(lines "$rows" | names_of)" "$found")"
  claims=$(without "$spared" "$claims") || abort 'awk failed'
  claims=$(only "$(lines "$rows" "$claims" | names_of)" "$found" | awk -F '\t' '$4 ~ /DataVolume/') || abort 'awk failed'
}

delete_data_volumes() {
  action="delete $type" extra='{.metadata.ownerReferences[*].kind}'
  # A run that failed may have left claims on their way out. A DataVolume's fields say nothing of those.
  if [ -z "$fields" ]; then
    found=$(fetch persistentvolumeclaims "$selector" '') || abort
    keep=$(lines "$found" | kept) || abort 'awk failed'
    claims=$(without "$(lines "$keep" | names_of)" "$found" | marked | awk -F '\t' '$2 != "" && $4 ~ /DataVolume/')
  fi
  find_data_volumes
  while [ -n "$rows$claims" ]; do
    delete_rows "$rows"
    find_data_volumes
    [ -z "$rows$claims" ] || pause || return 1
  done
}

force_data_volumes() {
  start_overtime
  while [ -n "$rows$claims" ]; do
    delete_rows "$rows"
    clear_finalizers "$type" "$rows"
    clear_finalizers persistentvolumeclaims "$claims"
    find_data_volumes
    [ -z "$rows$claims" ] || pause || return 1
  done
}
