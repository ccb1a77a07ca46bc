# --- The verbs patch, suspend and remove-finalizers

# Flux's kustomize-controller undoes what kubectl's own field managers set, hence --field-manager.
patch_selected() {
  local shown=$STEP_MERGE
  if [ "$STEP_KIND" = Secret ]; then
    shown=THE_MERGE_OF_THE_CONFIG
  fi
  select_objects
  : >patched
  work_in_rounds find=find_unpatched change=patch_found action=patch \
    by_hand="patch --type=merge --field-manager=krm-teardown -p '$shown'"
}

# Each object is patched once. Each line of the file `patched` starts with an object's uid.
find_unpatched() {
  find_selected
  filter_file to-change awk 'FILENAME == ARGV[1] { done["uid=" $1] = 1; next } !($4 in done)' \
    patched -
}

patch_found() {
  change_objects to-change patch --type=merge --field-manager=krm-teardown -p "$STEP_MERGE" \
    -o 'jsonpath={.metadata.uid}{"\n"}'
  cat answer >>patched
}

SUSPEND='{"spec":{"suspend":true}}'

# This field manager is one of Flux's own, whose changes kustomize-controller leaves alone.
suspend_helm_releases() {
  select_objects
  work_in_rounds find=find_unsuspended change=suspend_found action=patch \
    by_hand="patch --type=merge --field-manager=flux-client-side-apply -p '$SUSPEND'"
}

find_unsuspended() {
  find_selected
  filter_file to-change matching -vE ' suspend=true( |$)'
}

suspend_found() {
  change_objects to-change patch --type=merge --field-manager=flux-client-side-apply \
    -p "$SUSPEND" -o name
}

remove_listed_finalizers() {
  if [ -n "$HAS_FAILED$HAS_LEFT_WORK" ]; then
    echo 'warning: skipped: an earlier step has failed or left something,' \
      'so these finalizers may still have work to do'
    exit "$LEFT_UNDONE"
  fi
  select_objects
  work_in_rounds find=find_with_listed_finalizers change=drop_listed_finalizers action=edit \
    by_hand=edit
}

find_with_listed_finalizers() {
  find_selected
  if [ "$STEP_FINALIZERS" = '*' ]; then
    values_of finalizers <to-change | tr , '\n' | sort -u |
      matching -vxE '(kubernetes[.]io/(pvc|pv|vac)-protection)?' >unwanted
  else
    lines "$STEP_FINALIZERS" | tr ' ' '\n' >unwanted
  fi
  filter_file to-change with_finalizer "$(paste -sd ' ' unwanted)"
}

# The patch fails if an object's list has changed since it was read, so it never drops or restores
# another finalizer.
drop_listed_finalizers() {
  local old new test replace path='"path":"/metadata/finalizers"'
  for old in $(values_of finalizers <to-change | sort -u); do
    new=$(lines "$old" | tr , '\n' | matching -vxFf unwanted | paste -sd , -)
    test="{\"op\":\"test\",$path,\"value\":$(as_json_list "$old")}"
    replace="{\"op\":\"replace\",$path,\"value\":$(as_json_list "$new")}"
    awk -v old="$old" "$AWK_COLUMN"'column("finalizers") == old' to-change >same-list
    change_objects same-list patch --type=json -p "[$test,$replace]" -o name
  done
}
