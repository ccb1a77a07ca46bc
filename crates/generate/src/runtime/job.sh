# --- The Job: the three commands of a step list, and how the Job ends

# Each guard and step runs in a subshell, whose exit status is its outcome.
DONE=0
FAILED=9
LEFT_UNDONE=10
NOT_AWAITED=11
REFUSED=12
SKIPPED=13

# run_job STEP_LIST: reads the list twice, since a step's time depends on the steps after it.
run_job() {
  DRY_RUN=${KRM_TEARDOWN_DRY_RUN-}
  STEP_NUMBER=0
  HAS_FAILED=''
  MUST_STOP=''
  HAS_LEFT_WORK=''
  HAS_NOT_WAITED=''
  REMOVES_INSTALL_MARKERS=''
  : >time-needs
  PASS=survey
  eval "$1"
  STEP_COUNT=$(wc -l <time-needs)
  PASS=run
  if [ -n "${SKIP_REASON+set}" ]; then
    run_guard skip "$SKIP_REASON"
  fi
  eval "$1"
  end_job
}

# job EVENT --timeout SECONDS --name-prefix PREFIX
job() {
  if [ "$PASS" != survey ]; then
    return
  fi
  JOB_EVENT=$1
  shift
  while [ $# -gt 0 ]; do
    case $1 in
      --timeout) JOB_SECONDS=$2 ;;
      --name-prefix) NAME_PREFIX=$2 ;;
      *) refuse_step_list "unknown option $1" ;;
    esac
    shift 2
  done
  JOB_END=$(($(now) + JOB_SECONDS))
}

# guard NAME [OPTION]...: a check that can end the Job before its first step.
guard() {
  local name=$1
  shift
  if [ "$PASS" = survey ]; then
    return
  fi
  case $name in
    not-renamed) run_guard refuse_if_renamed ;;
    not-moved) run_guard refuse_if_moved "$1" ;;
    release-removed) run_guard skip_if_live_marker_exists ;;
    install-succeeded)
      if [ "${1-}" = --then-remove-markers ]; then
        REMOVES_INSTALL_MARKERS=yes
      fi
      run_guard skip_if_install_failed
      ;;
    owner-deleted) run_guard skip_if_owner_lives "$@" ;;
    *) run_guard fail "unknown guard $name" ;;
  esac
}

run_guard() {
  # No step may run without the guard's answer, so the guard may take all of the Job's time.
  STEP_END=$JOB_END
  read_step_options
  in_subshell "$@"
  case $OUTCOME in
    "$DONE") ;;
    "$SKIPPED")
      remove_install_markers
      exit 0
      ;;
    *) stop_job ;;
  esac
}

# step TITLE VERB [OPTION]...
step() {
  local title=$1 verb=$2
  shift 2
  read_step_options "$@"
  if [ "$PASS" = survey ]; then
    note_time_need
    return
  fi
  if [ -n "$MUST_STOP" ] && [ "$STEP_PART" != beside ]; then
    stop_job
  fi
  start_step_clock
  echo "== $STEP_NUMBER/$STEP_COUNT $title"
  in_subshell run_verb "$verb"
  case $OUTCOME in
    "$DONE") ;;
    "$LEFT_UNDONE") HAS_LEFT_WORK=yes ;;
    "$NOT_AWAITED") HAS_NOT_WAITED=yes ;;
    "$REFUSED") MUST_STOP=yes ;;
    *) note_step_failure "$verb" ;;
  esac
}

run_verb() {
  if [ -n "$STEP_CLUSTER" ]; then
    use_other_cluster
  fi
  case $1 in
    delete) delete_selected ;;
    delete-with-claims) delete_data_volumes ;;
    delete-dependents-first) delete_dependents_first ;;
    require-absent) require_absent ;;
    wait-absent) wait_absent ;;
    patch) patch_selected ;;
    suspend) suspend_helm_releases ;;
    scale) scale_selected ;;
    remove-finalizers) remove_listed_finalizers ;;
    drain-volumes) drain_volumes ;;
    purge-flux) purge_flux ;;
    *) fail "unknown verb $1" ;;
  esac
  if [ -e not-awaited ]; then
    exit "$NOT_AWAITED"
  fi
}

# in_subshell COMMAND...: sets $OUTCOME. The command gets an empty folder, and stops at any error.
in_subshell() {
  rm -rf step
  (
    set -e
    mkdir step
    cd step
    touch to-change awaited kept errors logged
    "$@"
  )
  OUTCOME=$?
  case $OUTCOME in
    "$DONE" | "$FAILED" | "$LEFT_UNDONE" | "$NOT_AWAITED" | "$REFUSED" | "$SKIPPED") ;;
    *) lines "error: a command has failed with the status $OUTCOME. $(tail -n 1 step/errors)" ;;
  esac
}

# Helm never runs post-delete again, so there the later steps still run, unless they rely on this
# one.
note_step_failure() {
  if [ "$STEP_ON_ERROR" = continue ]; then
    echo 'warning: this step has failed; going on, as onError says'
    HAS_LEFT_WORK=yes
    return
  fi
  HAS_FAILED=yes
  case $JOB_EVENT/$1 in
    pre-delete/* | */suspend | */wait-absent | */purge-flux) MUST_STOP=yes ;;
  esac
}

end_job() {
  if [ -n "$HAS_FAILED$MUST_STOP" ]; then
    stop_job
  fi
  remove_install_markers
  if [ -n "$HAS_LEFT_WORK" ]; then
    echo 'Teardown ended with work left undone; see the warnings above'
  elif [ -n "$HAS_NOT_WAITED" ]; then
    echo 'Teardown done, without waiting for everything to go'
  elif [ -z "$DRY_RUN" ]; then
    echo 'Teardown complete'
  fi
}

stop_job() {
  local create
  create="kubectl -n $POD_NAMESPACE create configmap $(marker_name skip) --from-literal=reason="
  if [ "$JOB_EVENT" = pre-delete ]; then
    echo 'The uninstall has stopped. Mend the cause and run it again.'
    echo "Or skip the teardown with: $create'skipped by hand'"
    echo 'Then run the uninstall again, and delete that ConfigMap afterwards.'
  else
    echo "Argo CD tries again without end. To stop that: ${create}stuck"
    echo 'The teardown has failed, and Helm does not run it again.' \
      'Finish it by hand, as shown above.'
  fi
  exit 1
}
