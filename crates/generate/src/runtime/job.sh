# --- The Job: the commands `job` and `step` of a step list

# Each guard and step runs in a subshell, whose exit status is its outcome.
DONE=0
FAILED=9
LEFT_UNDONE=10
NOT_AWAITED=11
REFUSED=12
STALLED=13

# run_job STEP_LIST: however the steps end, the Job tidies up. Not an EXIT trap: that would also fire
# on eviction, after which a new pod goes on.
run_job() {
  local status=0
  DRY_RUN=${KRM_TEARDOWN_DRY_RUN-}
  (run_step_list "$1")
  status=$?
  if [ "$status" != 0 ]; then
    lift_volume_blocks
  fi
  give_up_rights
  print_outcome
  exit "$status"
}

# run_step_list STEP_LIST: reads the list once for each pass. The survey comes first, since a step's
# time depends on the steps after it.
run_step_list() {
  STEP_NUMBER=0
  HAS_FAILED=''
  MUST_STOP=''
  HAS_LEFT_WORK=''
  HAS_NOT_WAITED=''
  CHECKS_RELEASE=''
  EXISTING_ACCOUNT=${EXISTING_ACCOUNT-}
  read_guard_options
  start_verdict
  : >causes
  : >time-needs
  PASS=survey
  eval "$1"
  STEP_COUNT=$(wc -l <time-needs)
  read_step_options
  heed_skip_switch
  for PASS in guard check run; do
    eval "$1"
  done
  end_job
}

# job EVENT --timeout SECONDS --name-prefix PREFIX --release NAME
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
      --release) JOB_RELEASE=$2 ;;
      *) refuse_step_list "unknown option $1" ;;
    esac
    shift 2
  done
  JOB_END=$(($(now) + JOB_SECONDS))
}

# step TITLE VERB [OPTION]...
step() {
  local title=$1 verb=$2
  shift 2
  read_step_options "$@"
  STEP_VERB=$verb
  case $PASS in
    survey) note_time_need ;;
    check) check_paths_early ;;
    run) run_step "$title" ;;
  esac
}

# run_step TITLE
run_step() {
  if [ -n "$MUST_STOP" ] && [ "$STEP_PART" != beside ]; then
    stop_job
  fi
  start_step_clock
  echo "== $STEP_NUMBER/$STEP_COUNT $1"
  if ! is_step_in_reach; then
    echo 'not run, as the guard has held back'
    return
  fi
  in_subshell run_verb
  case $OUTCOME in
    "$DONE") ;;
    "$LEFT_UNDONE") HAS_LEFT_WORK=yes ;;
    "$NOT_AWAITED") HAS_NOT_WAITED=yes ;;
    "$REFUSED") MUST_STOP=yes ;;
    "$STALLED")
      echo "Nothing has moved for ${STALL_SECONDS}s, so this Job is giving Flux's worker back."
      echo 'Flux runs it again. To go on without the teardown, set spec.uninstall.disableHooks.'
      exit 1
      ;;
    *) note_step_failure ;;
  esac
}

run_verb() {
  if [ -n "$STEP_CLUSTER" ]; then
    use_other_cluster
  fi
  case $STEP_VERB in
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
    *) fail "unknown verb $STEP_VERB" ;;
  esac
  if [ -e left-undone ]; then
    exit "$LEFT_UNDONE"
  elif [ -e not-awaited ]; then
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
    touch to-change awaited spared in-use errors logged
    "$@"
  )
  OUTCOME=$?
  case $OUTCOME in
    "$DONE" | "$FAILED" | "$LEFT_UNDONE" | "$NOT_AWAITED" | "$REFUSED" | "$STALLED") ;;
    *) note_error "a command has failed with the status $OUTCOME. $(tail -n 1 step/errors)" ;;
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
  case $JOB_EVENT/$STEP_VERB in
    pre-delete/* | */suspend | */wait-absent | */purge-flux) MUST_STOP=yes ;;
  esac
}
