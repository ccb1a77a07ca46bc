# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# DataVolumes, each of which owns a claim of its own name.

# Deletes DataVolumes and awaits their claims. One whose claim is kept stays.
delete_data_volumes() {
  action=delete extra='{.metadata.ownerReferences}' deleted=''
  repeat find_data_volumes delete_and_remember
  [ -z "$dry_run" ] || would delete "$(lines "$their_claims" | named_in "$rows" | grep '"kind":"DataVolume"')"
}

## A delete whose answer was lost may have worked, so after an error the whole batch counts.
delete_and_remember() {
  delete_rows
  #if in_all_namespaces
  # kubectl's answer omits the namespaces.
  [ -z "${all_namespaces-}" ] || { deleted=$(lines "$deleted" "$rows" | cut -d ' ' -f 3 | sort -u); return; }
  #end
  deleted=$(lines "$deleted" "$answer" "${error:+$batch}" "$(lines "$rows" | being_deleted)" | names_of | sort -u)
}

find_data_volumes() {
  find_objects
  wanted=$(lines "$rows" "$deleted" | names_of) volumes=$rows rows='' found=''
  ## For many names, one list of all claims is quicker than one list for each.
  [ "$(lines "$wanted" | wc -l)" -le 30 ] || wanted=''
  [ -z "$names$volumes$deleted" ] || list persistentvolumeclaims '' '' "${names:-$wanted}"
  held=$(lines "$volumes" | named_in "$(lines "$found" | to_be_kept)") their_claims=$found
  report 'keeping, as its claim is marked to be kept' "$held"
  kept=$(lines "$kept" "$held")
  find_leaving_claims
  rows=$(lines "$volumes" | named_in "$kept" -v)
  #if no_wait
  [ -z "${no_wait-}" ] || { leave_unawaited "$awaited"; awaited=''; }
  #end
}

## Awaits the claims of the DataVolumes that have gone. Those that an earlier run deleted are known by their labels.
find_leaving_claims() {
  claims=$(lines "$found" | named_in "$deleted")
  #if fields spare_name require_field
  # What is asked of a DataVolume's fields cannot be asked of claims.
  if [ -n "$fields${tests-}" ]; then found=''; elif [ -z "$names" ]; then list persistentvolumeclaims "$labels" '' ''; fi
  #else
  [ -n "$names" ] || list persistentvolumeclaims "$labels" '' ''
  #end
  #if only_annotated
  drop_unmarked
  #end
  #if name_pattern
  [ -z "${name_pattern-}" ] || drop_other_names
  #end
  claims=$(lines "$claims" "$(lines "$found" | to_be_kept -v | cut -f 1 | being_deleted)" | grep '"kind":"DataVolume"')
  awaited=$(lines "$claims" | named_in "$(lines "$volumes" "$kept")" -v | sort -u -k 3,3)
}
