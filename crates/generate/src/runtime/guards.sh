# --- The guards, which keep a Job from deleting at the wrong time or in the wrong place
#
# None of them ends a dry run.

skip() {
  if [ -n "$DRY_RUN" ]; then
    lines "would skip: $1"
  else
    lines "Teardown skipped: $1"
    exit "$SKIPPED"
  fi
}

refuse() {
  printf 'error: %s\n' "$@"
  if [ -z "$DRY_RUN" ]; then
    exit "$FAILED"
  fi
}

refuse_if_renamed() {
  if [ "$JOB_NAME" != "$GENERATED_AS" ]; then
    refuse \
      "this Job was generated as $GENERATED_AS and renamed to $JOB_NAME, so it deletes nothing." \
      'its steps still aim at the objects from before the rename. Run krm-teardown last.'
  fi
}

# refuse_if_moved NAMESPACE: a step outside the Job's namespace does not move with the Job.
refuse_if_moved() {
  if [ "$POD_NAMESPACE" != "$1" ]; then
    refuse \
      "this Job was generated for namespace $1 and moved to $POD_NAMESPACE, so it deletes nothing." \
      'its steps still aim at the objects from before the move. Run krm-teardown last.'
  fi
}

# marker_name ENDING: the name of one of the teardown's ConfigMaps. A transformer that gave the Job
# a prefix or suffix has given those to the ConfigMap too.
marker_name() {
  case $JOB_NAME in
    *"$GENERATED_AS"*)
      echo "${JOB_NAME%%"$GENERATED_AS"*}$NAME_PREFIX-$1${JOB_NAME#*"$GENERATED_AS"}"
      ;;
    *) echo "$NAME_PREFIX-$1" ;;
  esac
}

# Argo CD runs the hooks even when it deletes an Application without its objects.
skip_if_live_marker_exists() {
  local name
  name=$(marker_name live)
  if [ -n "$DRY_RUN" ]; then
    return
  fi
  echo '== live marker'
  list_objects into=markers resource=configmaps namespace="$POD_NAMESPACE" names="$name"
  if [ -n "$(not_terminating <markers)" ]; then
    skip "ConfigMap $name still exists, so the release was not removed"
  fi
}

# Helm makes one marker as an install begins, and the other once an install has succeeded.
skip_if_install_failed() {
  local begun succeeded
  echo '== install'
  list_objects into=markers resource=configmaps namespace="$POD_NAMESPACE" \
    names="$(marker_name install-begun) $(marker_name installed)" \
    columns="$(column created .metadata.creationTimestamp)"
  begun=$(creation_time "$(marker_name install-begun)" <markers)
  succeeded=$(creation_time "$(marker_name installed)" <markers)
  if [ -z "$succeeded" ] || [ "$succeeded" -lt "${begun:-0}" ]; then
    skip "Helm has not finished an install or upgrade of this release with onFailedInstall: skip. \
If Helm is not the applier, as under Argo CD, remove that key"
  fi
}

# creation_time NAME: reads rows, and prints when that object was made, as one number.
creation_time() {
  only_names "$1" | values_of created | tr -cd 0-9
}

# Helm leaves hooks in the cluster, so the last Job removes these two unless it fails. Not an EXIT
# trap: that would also fire on eviction.
remove_install_markers() {
  if [ -z "$REMOVES_INSTALL_MARKERS" ] || [ -n "$DRY_RUN" ]; then
    return
  fi
  read_step_options --kind ConfigMap --resource configmaps --include-kept \
    --names "$(marker_name install-begun) $(marker_name installed)"
  STEP_END=$(($(now) + 10))
  in_subshell delete_selected >removal.log 2>&1
  if [ "$OUTCOME" != "$DONE" ]; then
    cat removal.log
    HAS_LEFT_WORK=yes
  fi
}

# The owner tells a meant uninstall from one that Flux makes to remedy a failed install.
skip_if_owner_lives() {
  local owner
  echo '== owner'
  read_step_options "$@"
  owner="the owner, $STEP_KIND $STEP_NAMES${STEP_NAMESPACE:+ in namespace $STEP_NAMESPACE},"
  discover_api
  if [ -z "$STEP_API" ]; then
    fail "the owner is a $STEP_KIND, and the cluster does not serve that type"
  fi
  list_objects into=owner api="$STEP_API" resource="${STEP_RESOURCE%%.*}" \
    namespace="$STEP_NAMESPACE" names="$STEP_NAMES"
  if [ ! -s owner ]; then
    echo "$owner does not exist"
  elif [ -n "$(terminating <owner)" ]; then
    echo "$owner is being deleted"
  else
    skip "$owner exists and is not being deleted"
  fi
}
