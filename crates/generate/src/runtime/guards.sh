# --- The guards, which keep a Job from deleting at the wrong time or in the wrong place
#
# None of them ends a dry run.

# guard NAME [OPTION]...: a check before the first step.
guard() {
  local name=$1
  shift
  case $PASS/$name in
    survey/meant) read_guard_options "$@" ;;
    survey/not-renamed) CHECKS_RELEASE=yes ;;
    guard/not-renamed) run_guard refuse_if_renamed ;;
    guard/not-moved) run_guard refuse_if_moved "$1" ;;
    guard/meant)
      read_guard_options "$@"
      run_guard judge_uninstall
      announce_verdict
      ;;
    guard/*) run_guard fail "unknown guard $name" ;;
  esac
}

run_guard() {
  # No step may run without the guard's answer, so the guard may take all of the Job's time.
  STEP_END=$JOB_END
  in_subshell "$@"
  load_verdict
  if [ "$OUTCOME" != "$DONE" ]; then
    stop_job
  fi
}

# The switch needs no permission, so it also works where the Job has none.
heed_skip_switch() {
  if [ -z "${SKIP_REASON+set}" ]; then
    return
  elif [ -n "$DRY_RUN" ]; then
    lines "would skip: $SKIP_REASON"
    return
  fi
  STEP_END=$(($(now) + 5))
  in_subshell remove_markers_of_application
  leave_event TeardownSkipped "the skip switch, ConfigMap $(marker_name skip), says: $SKIP_REASON"
  lines "Teardown skipped: $SKIP_REASON" >outcome
  exit 0
}

# refuse CAUSE ADVICE
refuse() {
  note_error "$1, so it deletes nothing."
  note_error "$2"
  if [ -z "$DRY_RUN" ]; then
    exit "$FAILED"
  fi
}

refuse_if_renamed() {
  if [ "$JOB_NAME" != "$GENERATED_AS" ]; then
    refuse "this Job was generated as $GENERATED_AS and renamed to $JOB_NAME" \
      'its steps still aim at the objects from before the rename. Run krm-teardown last.'
  fi
}

# refuse_if_moved NAMESPACE: a step outside the Job's namespace does not move with the Job.
refuse_if_moved() {
  if [ "$POD_NAMESPACE" != "$1" ]; then
    refuse "this Job was generated for namespace $1 and moved to $POD_NAMESPACE" \
      'its steps still aim at the objects from before the move. Run krm-teardown last.'
  fi
}

# Helm does not tell a post-renderer which release it renders.
refuse_if_other_release() {
  local release
  release=$(values_of release <"$HOME/sample")
  if [ -n "$CHECKS_RELEASE" ] && [ "${release:-$JOB_RELEASE}" != "$JOB_RELEASE" ]; then
    refuse "this Job was generated for the release $JOB_RELEASE and belongs to $release" \
      "its steps aim at the objects of $JOB_RELEASE. Give krm-teardown the right --release."
  fi
}
