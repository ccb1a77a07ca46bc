# --- Giving up the Job's permissions
#
# $BINDINGS has each generated binding as NAMESPACE/NAME, that of the Job's own namespace first.

# Argo CD runs a Job again if that goes before Argo CD has seen it end.
FINISHED_JOB_SECONDS=120

# Helm leaves the bindings if it is killed, Argo CD if it does not wait, and kubectl always.
give_up_rights() {
  if [ -z "${BINDINGS-}" ] || [ -n "$DRY_RUN" ]; then
    return
  fi
  STEP_END=$(($(now) + 5))
  in_subshell delete_bindings
  if [ "$OUTCOME" != "$DONE" ]; then
    echo 'warning: this Job could not delete its bindings. If they stay, this lists them:' \
      'kubectl get clusterrolebindings,rolebindings -A -l krm-teardown.dev/hook' | tee warning
    leave_event TeardownFailed "$(cat warning)"
  fi
}

delete_bindings() {
  if [ "$JOB_NAME" != "$GENERATED_AS" ]; then
    # The roles still name the bindings from before the rename, which may be another Job's.
    exit "$FAILED"
  elif [ -n "$(values_of inventory <"$HOME/job")" ]; then
    echo 'kpt has applied these hooks, and would wait for ever if they went. Set appliedBy: kubectl'
    exit "$FAILED"
  fi
  lines "Job $POD_NAMESPACE/$JOB_NAME batch/v1" | as_manifests >manifests
  # A finished Job must not stay: the next apply would make its bindings again, and run nothing.
  if is_applied_as_ordinary_object; then
    # Nothing waits for this Job, so it goes with its bindings. Its pod has the grace period left.
    cp manifests to-delete
  elif [ -n "${SKIP_REASON+set}$(application_of <"$HOME/job")" ]; then
    retry call_unless_unbound patch -f manifests --type=merge --field-manager=krm-teardown \
      -p "{\"spec\":{\"ttlSecondsAfterFinished\":$FINISHED_JOB_SECONDS}}" ||
      echo 'warning: this Job may stay behind'
  fi
  binding_rows | as_manifests >>to-delete
  STEP_END=$(($(now) + 5))
  retry call_unless_unbound delete -f to-delete --ignore-not-found --wait=false || exit "$FAILED"
}

# kubectl can write under any name. Unless it uses its own, the applied skip switch must show it.
is_applied_as_ordinary_object() {
  local managers
  managers=$(values_of managers <"$HOME/job")
  case ${SKIP_REASON+skipped}/${KRM_TEARDOWN_MEANT-}/,$managers in
    skipped//*,kubectl*) ;;
    skipped//*helm* | skipped//,) return 1 ;;
    skipped//*)
      lines "$SKIP_REASON" | grep -q 'applied as ordinary objects' &&
        [ -z "$(values_of release <"$HOME/job")$(application_of <"$HOME/job")" ]
      ;;
    *) return 1 ;;
  esac
}

binding_rows() {
  local binding
  for binding in $BINDINGS; do
    case $binding/${BINDINGS%%/*} in
      /*) echo "ClusterRoleBinding $binding" ;;
      */"$POD_NAMESPACE") echo "RoleBinding $binding" ;;
      # A transformer that has moved the Job has moved every RoleBinding to the same namespace.
      *) echo "RoleBinding $POD_NAMESPACE/${binding#*/}" ;;
    esac
  done | sed 's|$| rbac.authorization.k8s.io/v1|'
}

# call_unless_unbound ARGUMENT...: each binding allows its own deletion, so RBAC refuses that only once
# the binding is gone, as after a lost answer.
call_unless_unbound() {
  timed 5 kubectl "$@" >answer ||
    { [ -s errors ] && ! grep -qvE '^([EWI][0-9]|Warning)|cannot [a-z]* resource' errors; }
}
