# --- Removing one expired release
#
# The RELEASE_ variables describe it. $RELEASE_OWNER is its HelmRelease as NAMESPACE/NAME, or `-`.

# No removal starts later than this into a run, so that the last one ends before the Job's deadline.
LAST_START_SECONDS=2400
UNINSTALL_SECONDS=900
DELETE_OWNER_SECONDS=360
NOTE_TRY_SECONDS=20

# Runs in a subshell, which `end_release` or `fail_release` ends with the outcome on one line.
remove_release() {
  leave_if_late
  leave_if_a_rollback_made_it_expire
  read_from_helm manifest
  leave_if_it_holds_this_janitor
  read_applier_marks
  leave_if_taken_over
  leave_if_another_owns_it
  if ! has_owner; then
    check_permissions
  fi
  leave_if_changed
  leave_if_late
  if has_owner; then
    delete_owner
  else
    uninstall
  fi
}

has_owner() {
  [ "$RELEASE_OWNER" != - ]
}

end_release() {
  lines "$1"
  exit 0
}

# For a release that should have gone, and has not.
fail_release() {
  if [ -z "$DRY_RUN" ]; then
    note_try
  fi
  lines "FAILED: $(lines "$1" | paste -sd ' ' -)"
  exit 1
}

# The label sends the release to the back of the next run's queue. It also tells that run that the
# status `uninstalling` is left from the janitor's own try, and is no operation under way.
note_try() {
  persist "$NOTE_TRY_SECONDS" call_kubectl label secrets --namespace="$RELEASE_NAMESPACE" \
    --selector="owner=helm,name=$RELEASE_NAME,version=$RELEASE_REVISION" \
    --overwrite "krm-teardown.dev/tried=$RELEASE_REVISION-$(now)"
}

uninstall() {
  local CALL_SECONDS=$UNINSTALL_SECONDS
  if [ -n "$DRY_RUN" ]; then
    end_release 'would be uninstalled'
  fi
  note_try
  UNINSTALL_STATE=untried
  if persist "$UNINSTALL_SECONDS" try_uninstall && is_fully_uninstalled; then
    end_release uninstalled
  fi
  fail_release "$(faults)"
}

# Sets $UNINSTALL_STATE to `failed`, `uninstalled`, `gone` or `changed`. Each try after the first
# looks at the release again, since someone may have deployed it meanwhile.
try_uninstall() {
  if [ "$UNINSTALL_STATE" = failed ]; then
    list_revisions namespace="$RELEASE_NAMESPACE" release="$RELEASE_NAME" call_with=try_once >revisions ||
      return
    if [ ! -s revisions ]; then
      UNINSTALL_STATE=gone
      return 0
    elif ! is_still_expired; then
      UNINSTALL_STATE=changed
      return 0
    fi
  fi
  UNINSTALL_STATE=failed
  # Helm should give up on a hook before it is killed itself, so that it cleans up and says why.
  call_helm uninstall "$RELEASE_NAME" --namespace="$RELEASE_NAMESPACE" \
    --timeout="$(($(call_seconds) * 14 / 15))s" || return
  UNINSTALL_STATE=uninstalled
}

# The answer to Helm's last call, which purges its record, can be lost. After any other fault, a
# release that has gone may have left something behind.
is_fully_uninstalled() {
  case $UNINSTALL_STATE in
    uninstalled) return 0 ;;
    gone) faults | grep -qF '1 error(s): uninstall: Failed to purge' ;;
    *) return 1 ;;
  esac
}

# Flux would install the release again, unless its HelmRelease goes. Flux then uninstalls it.
delete_owner() {
  local CALL_SECONDS=$DELETE_OWNER_SECONDS
  if [ -n "$DRY_RUN" ]; then
    end_release "would go with HelmRelease $RELEASE_OWNER"
  fi
  persist "$DELETE_OWNER_SECONDS" call_kubectl delete "helmreleases.$FLUX_GROUP" \
    "${RELEASE_OWNER#*/}" --namespace="${RELEASE_OWNER%/*}" --ignore-not-found --timeout=5m ||
    fail_release "$(faults)"
  end_release "deleted HelmRelease $RELEASE_OWNER"
}
