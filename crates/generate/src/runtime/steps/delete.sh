# --- The verbs delete and delete-dependents-first

delete_selected() {
  select_objects
  work_in_rounds find=find_to_delete change=delete_found action=delete by_hand=delete
}

find_to_delete() {
  find_undeleted
  spare_in_use
}

find_undeleted() {
  find_selected
  if [ -z "$STEP_WAITS" ]; then
    drop_those_not_awaited
  fi
}

# Without waiting, only the objects of the first listing count, and only until they are being
# deleted. So a controller's replacements are not chased.
drop_those_not_awaited() {
  if [ ! -e first-found ]; then
    cp to-change first-found
  fi
  mv to-change lingering
  with_uid_in first-found <lingering | not_terminating >to-change
  if [ ! -s to-change ]; then
    do_not_await lingering
  fi
}

do_not_await() {
  if [ -s "$1" ]; then
    log_objects 'not waiting for' "$1"
    touch not-awaited
  fi
}

delete_found() {
  delete_objects to-change
}

KINDS_WITH_DATA='CustomResourceDefinition DataVolume Namespace PersistentVolume PersistentVolumeClaim
  VolumeGroupSnapshot VolumeGroupSnapshotContent VolumeSnapshot VolumeSnapshotContent'

# delete_objects FILE [foreground]: a delete by name would take an object that has replaced the listed
# one. One by uid takes a kubectl for each object, so it is for those with data, and for a few.
delete_objects() {
  local cascade=${2-background}
  not_terminating <"$1" >to-delete
  if lines $KINDS_WITH_DATA | grep -qxF "$STEP_KIND" || is_few_with_plain_names to-delete; then
    try_change to-delete delete_each_by_uid "$cascade"
  else
    change_objects to-delete delete --ignore-not-found --wait=false --cascade="$cascade" -o name
  fi
}

is_few_with_plain_names() {
  [ "$(wc -l <"$1")" -le 20 ] && ! names_of <"$1" | grep -q '[^-[:alnum:]_.:]'
}

# delete_each_by_uid SECONDS CASCADE: an object that has gone, or was replaced, is no error.
delete_each_by_uid() {
  local end=$(($(now) + $1)) seconds=$1 policy=Background kind path uid api namespace url status=0
  if [ "$2" = foreground ]; then
    policy=Foreground
  fi
  api=$(api_path "$(head -n 1 rows | cut -d ' ' -f 3)")
  : >all-errors
  while [ "$seconds" -gt 0 ] && read -r kind path _ uid _ <&3; do
    namespace=${path%/*}
    url="$api${namespace:+/namespaces/$namespace}/${STEP_RESOURCE%%.*}/${path#*/}"
    printf '{"propagationPolicy": "%s", "preconditions": {"uid": "%s"}}' "$policy" "${uid#uid=}" >options
    if timed "$seconds" kubectl delete --raw "$SERVER_PATH$url" -f options >/dev/null; then
      lines "$kind/${path#*/}"
    else
      status=$((status == 1 ? 1 : $?))
      matching -vE '^Error from server [(](NotFound|Conflict)[)]' <errors >>all-errors
    fi
    seconds=$((end - $(now)))
  done 3<rows
  mv all-errors errors
  if [ -s errors ]; then
    return "$status"
  fi
}

# For --on-timeout removeFinalizers. Kubernetes' own protections stay: without them, a volume could
# be deleted under a pod that still writes to it.
delete_by_force() {
  local protection
  delete_found
  cat to-change awaited | terminating | with_finalizers >stuck
  for protection in pvc-protection pv-protection vac-protection; do
    protection=kubernetes.io/$protection
    with_finalizer "$protection" <stuck >protected
    filter_file stuck not_in protected
    filter_file protected matching -vE " finalizers=$protection( |\$)"
    set_finalizers protected "[\"$protection\"]"
  done
  set_finalizers stuck null
}

# with_finalizer NAME...: the rows that have any of these finalizers.
with_finalizer() {
  awk -v wanted="$*" "$AWK_COLUMN"'{
    own = "," column("finalizers") ","
    for (i = split(wanted, names, " "); i > 0; i--) {
      if (index(own, "," names[i] ",")) {
        print
        next
      }
    }
  }'
}

# set_finalizers FILE JSON
set_finalizers() {
  change_objects "$1" patch --type=merge -p "{\"metadata\":{\"finalizers\":$2}}" -o name
}

# Holds back each HelmRelease while another depends on it. A cycle goes all at once, and so do
# those that are still held back at a timeout that does not fail the step.
delete_dependents_first() {
  select_objects "$(list_column needs .spec.dependsOn .name)"
  work_in_rounds find=find_to_delete change=delete_unneeded action=delete by_hand=delete \
    before_going_on=delete_found
}

delete_unneeded() {
  values_of needs <to-change | tr , '\n' >needed-names
  named_in needed-names <to-change >needed
  not_in needed <to-change >unneeded
  if [ -s unneeded ]; then
    delete_objects unneeded
  else
    delete_found
  fi
}
