# --- The verb delete-with-claims, for DataVolumes. Each owns a PVC of its own name

# A DataVolume whose PVC is kept stays. The step waits until the PVCs of the others have gone too.
delete_data_volumes() {
  select_objects
  : >deleted-volumes
  work_in_rounds find=find_data_volumes change=delete_and_remember action=delete by_hand=delete
  if [ -n "$DRY_RUN" ]; then
    also_in to-change <claims | owned_by_a_data_volume >their-claims
    log_dry_run delete their-claims
  fi
}

find_data_volumes() {
  find_undeleted
  # Until their PVCs are known, a failure must not present these as left to delete.
  mv to-change data-volumes
  : >to-change
  : >claims
  if [ -s data-volumes ] || [ -s deleted-volumes ]; then
    list_claims into=claims
  fi
  spared_as_kept <claims >kept-claims
  also_in kept-claims <data-volumes >sparing
  mv data-volumes to-change
  spare kept 'keeping, as its claim is marked to be kept'
  spare_in_use
  find_leaving_claims
  if [ -z "$STEP_WAITS" ]; then
    do_not_await awaited
    : >awaited
  fi
}

list_claims() {
  list_objects resource=persistentvolumeclaims namespace="$STEP_NAMESPACE" names="$STEP_NAMES" \
    columns="$(list_column owners .metadata.ownerReferences .kind)" "$@"
}

owned_by_a_data_volume() {
  matching -E ' owners=([^ ]*,)?DataVolume(,| |$)'
}

# Awaits the PVCs of the DataVolumes that have gone. If an earlier run of the Job deleted those, the
# PVCs are known by the names and labels that they share with them, but not by any other field.
find_leaving_claims() {
  also_in deleted-volumes <claims >leaving
  if [ -z "$STEP_FIELD_SELECTOR$STEP_WHERE" ]; then
    list_claims into=selected-claims selector="$STEP_SELECTOR" tests="$STEP_TESTS"
    filter_file selected-claims only_name_pattern "$STEP_NAME_PATTERN"
    spared_as_kept <selected-claims >spared-claims
    not_in spared-claims <selected-claims | terminating >>leaving
  fi
  owned_by_a_data_volume <leaving | not_in to-change | not_in spared | sort -u -k 2,2 >awaited
}

delete_and_remember() {
  delete_found
  terminating <to-change >>deleted-volumes
  if [ -s change-error ]; then
    # A delete whose answer was lost may have worked.
    cat attempted >>deleted-volumes
  else
    cut -d / -f 2- answer >deleted-names
    named_in deleted-names <attempted >>deleted-volumes
  fi
  filter_file deleted-volumes sort -u -k 2,2
}
