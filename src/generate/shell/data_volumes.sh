# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# DataVolumes, each of which owns a claim of its own name.

delete_data_volumes() {
  action=delete extra='{.metadata.ownerReferences}' deleted=''
  repeat find_data_volumes delete_and_remember
}

delete_and_remember() {
  delete_rows
  deleted=$(lines "$deleted" "$answer" "$(lines "$rows" | grep ' deleted=[0-9]')" | names_of | sort -u)
}

# Spares a DataVolume whose claim is annotated, and awaits the claims of those that have been deleted.
find_data_volumes() {
  find_objects
  wanted=$(lines "$rows" "$deleted" | names_of) volumes=$rows rows='' found=''
  # For many names, one list of all claims is quicker than one for each.
  [ "$(lines "$wanted" | wc -l)" -le 30 ] || wanted=''
  [ -z "$names$volumes$deleted" ] || list persistentvolumeclaims '' '' "${names:-$wanted}"
  held=$(lines "$volumes" | named_in "$(lines "$found" | grep -F "\"$spare_annotated\":")")
  report "keeping, as its claim is annotated $spare_annotated" "$held"
  kept=$(lines "$kept" "$held") claims=$(lines "$found" | named_in "$deleted")
  # An earlier run may have left claims on their way out. They have their DataVolume's labels, but not its fields.
  if [ -n "$fields" ]; then found=''; elif [ -z "$names" ]; then list persistentvolumeclaims "$labels" '' ''; fi
  #if only_annotated
  drop_unmarked
  #end
  leaving=$(lines "$found" | grep -vF "\"$spare_annotated\":" | named_in "$kept" -v | grep ' deleted=[0-9]')
  awaited=$(lines "$claims" "$leaving" | grep '"kind":"DataVolume"' | sort -u -k 3,3)
  rows=$(lines "$volumes" | named_in "$kept" -v)
}
