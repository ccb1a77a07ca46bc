# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# The guards, which keep a Job from deleting at the wrong time or in the wrong place. None of them stops a dry run.

refuse_if_renamed() {
  [ "$JOB_NAME" != "$GENERATED_AS" ] || return 0
  echo "error: this Job was generated as $GENERATED_AS and renamed to $JOB_NAME, so it deletes nothing."
  echo 'error: its script still aims at the objects from before the rename. Run krm-teardown last, after every rename.'
  [ -n "$dry_run" ]
}

# refuse_if_moved NAMESPACE: a step outside the Job's own namespace does not follow the Job to another.
refuse_if_moved() {
  [ "$POD_NAMESPACE" != "$1" ] || return 0
  echo "error: this Job was generated for namespace $1 and moved to $POD_NAMESPACE, so it deletes nothing."
  echo 'error: outside that namespace its script still aims at the objects from before the move. Run krm-teardown last.'
  [ -n "$dry_run" ]
}

## Deleting an Argo CD Application without its objects still runs the hooks.
check_live_marker() {
  #if existing_account
  [ -z "$existing_account" ] || return 0
  #end
  namespace=$POD_NAMESPACE found=''
  [ -n "$dry_run" ] || list configmaps '' '' "$(renamed "$1")"
  [ -z "$(lines "$found" | cut -f 1 | being_deleted -v)" ] || skip "ConfigMap $(renamed "$1") still exists, so the release was not removed"
}

name_install_markers() { begun=$(renamed "$1") installed=$(renamed "$2"); }

# Helm makes one marker as an install begins, and the other once it has succeeded. The newer one tells which came last.
check_install() {
  namespace=$POD_NAMESPACE extra='{.metadata.creationTimestamp}'
  list configmaps '' '' "$begun $installed"
  lines "$found" | cut -f 1 | awk -v begun="$namespace/$begun" '
    NF { if ($3 == begun) started = $NF; else ended = $NF }
    END { exit ended == "" || ended < started }' ||
    skip "Helm has not finished an install or upgrade of this release with onFailedInstall: skip. If Helm is not the applier, as under Argo CD, remove that key"
}

# Helm leaves hooks in the cluster, so the last Job removes the markers unless it fails. One that stays does no harm.
forget_install() {
  [ -z "$dry_run" ] || return 0
  kind=ConfigMap type=configmaps namespace=$POD_NAMESPACE names="$begun $installed" action=delete
  step_end=$(($(date +%s) + 10))
  (repeat find_objects delete_rows) >forgetting || { cat forgetting; touch unfinished; }
}

# The owner tells a real uninstall from one that Flux makes to remedy a failed install.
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
    skip "$owner exists and is not being deleted"
  fi
}

## skip REASON: ends the Job, or a guard's subshell and then the Job.
skip() { if [ -n "$dry_run" ]; then lines "would skip: $1"; else lines "Teardown skipped: $1"; touch skipped; exit 0; fi; }

# renamed NAME: prints it with the prefix and suffix that a later transformer has given this Job.
renamed() { case $JOB_NAME in *"$GENERATED_AS"*) echo "${JOB_NAME%%"$GENERATED_AS"*}$1${JOB_NAME#*"$GENERATED_AS"}" ;; *) echo "$1" ;; esac; }
