# --- The marker ConfigMaps and the Jobs, which show who has installed the release, and how that went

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

# marker_names ENDING...
marker_names() {
  local ending
  for ending in "$@"; do
    marker_name "$ending"
  done | paste -sd ' ' -
}

# The columns that tell when an object was made, and by whom.
origin_columns() {
  column created .metadata.creationTimestamp
  column version .metadata.resourceVersion
  list_column managers .metadata.managedFields .manager
  list_column owner-uids .metadata.ownerReferences .uid
  ownership_columns
}

applier_columns() {
  origin_columns
  key_column flux-name labels helm.toolkit.fluxcd.io/name
  key_column flux-namespace labels helm.toolkit.fluxcd.io/namespace
  key_column argocd-instance labels argocd.argoproj.io/instance
  key_column instance labels app.kubernetes.io/instance
  key_column inventory annotations config.k8s.io/owning-inventory
  key_column reached annotations krm-teardown.dev/pre-delete-reached
}

# Writes $HOME/markers, and to $HOME/sample one that the applier has marked as it does the release's
# objects. Fails if the account may not read them.
read_markers() {
  list_objects into="$HOME/markers" resource=configmaps namespace="$POD_NAMESPACE" \
    names="$(marker_names live record install-begun installed)" columns="$(applier_columns)" \
    call_with=retry_built_in || return
  if [ ! -s "$HOME/sample" ]; then
    { marker live && marker record; } | head -n 1 >"$HOME/sample"
  fi
}

# marker ENDING: prints its row, unless the marker is absent or being deleted.
marker() {
  only_names "$(marker_name "$1")" <"$HOME/markers" | not_terminating
}

has_marker() {
  [ -n "$(marker "$1")" ]
}

read_own_job() {
  list_objects into="$HOME/job" api=/apis/batch/v1 resource=jobs namespace="$POD_NAMESPACE" \
    names="$JOB_NAME" columns="$(applier_columns)" call_with=retry_built_in
}

# Reads a row, and prints the Application that tracks the object, by annotation or else by label.
application_of() {
  awk "$AWK_COLUMN"'{
    name = column("tracking-id")
    sub(/:.*/, "", name)
    if (name == "" && column("managers") ~ /(^|,)argocd/) {
      name = column("argocd-instance")
      name = name == "" ? column("instance") : name
      name = name == "" ? "unknown" : name
    }
    print name
  }'
}

await_pre_delete_job() {
  while true; do
    list_objects into=pre-delete-jobs api=/apis/batch/v1 resource=jobs namespace="$POD_NAMESPACE" \
      selector=krm-teardown.dev/hook=pre-delete columns="$(list_column is .status.conditions .type)"
    matching -F "$NAME_PREFIX-pre-delete" <pre-delete-jobs |
      matching -vE ' is=[^ ]*(Complete|Failed)' >awaited
    if [ ! -s awaited ]; then
      return
    elif [ "$(seconds_left)" -le 0 ]; then
      fail 'the pre-delete Job is still running'
    fi
    log_objects 'waiting for' awaited
    sleep 1
  done
}

# write_record REACH: for the post-delete Job. Fails if the account may not.
write_record() {
  local status=0
  marker record | as_manifests >manifests
  if [ -s manifests ]; then
    retry_if_allowed call_kubectl patch -f manifests --type=merge --field-manager=krm-teardown \
      -p "{\"metadata\":{\"annotations\":{\"krm-teardown.dev/pre-delete-reached\":\"$1\"}}}" ||
      status=$?
  fi
  [ "$status" != "$FORBIDDEN" ]
}

# A Job that has passed tells the next one how far it has reached. The last Job removes the markers,
# which Helm and Argo CD would leave. Not an EXIT trap: that would also fire on eviction.
settle_markers() {
  if [ -z "$OWNS_MARKERS" ]; then
    return
  fi
  read_step_options
  STEP_END=$(($(now) + 10))
  if ! is_last_job; then
    STEP_END=$((JOB_END > STEP_END ? JOB_END : STEP_END))
    in_subshell write_record "$REACH"
    if [ "$OUTCOME" != "$DONE" ]; then
      stop_job
    fi
  else
    in_subshell remove_markers
    if [ "$OUTCOME" != "$DONE" ]; then
      HAS_LEFT_WORK=yes
    fi
  fi
}

is_last_job() {
  [ "$OTHER_JOB" != post-delete ]
}

# For a Job that is skipped. The record would make a later Application of the same name look synced.
remove_markers_of_application() {
  if read_own_job && is_last_job && [ -n "$(application_of <"$HOME/job")" ] && read_markers &&
    [ "$(application_of <"$HOME/sample")" = "$(application_of <"$HOME/job")" ]; then
    remove_markers
  fi
}

remove_markers() {
  marker record >to-change
  # Helm may run a pre-delete Job again, which must still know that the install has failed.
  if [ "$JOB_EVENT" = post-delete ] || [ -z "$FAILED_INSTALL" ]; then
    marker install-begun >>to-change
    marker installed >>to-change
  fi
  as_manifests <to-change >manifests
  if [ -s manifests ] &&
    ! retry_if_allowed call_kubectl delete -f manifests --ignore-not-found --wait=false; then
    fail 'the account may not delete the markers'
  fi
}
