# --- What a step does besides, if its objects are Flux's

# Flux has four workers, and the uninstall that runs this Job holds one of them.
STALL_SECONDS=5

# For a step that waits for Flux, which may be waiting for a worker. Flux tries an uninstall again
# only if the HelmRelease is being deleted: one that fails during a remedy leaves the release stuck.
give_worker_back_if_stalled() {
  local since
  case $JOB_EVENT/${HELM_RELEASE_DELETED:+retried}/$STEP_CLUSTER/$STEP_RESOURCE in
    pre-delete/retried//*.toolkit.fluxcd.io) ;;
    *) return ;;
  esac
  if [ -e "$HOME/forced" ]; then
    # The next Job would not know of it, and would report the teardown as complete.
    return
  fi
  cat to-change awaited | cut -d ' ' -f 1-6 >state
  if ! cmp -s state last-state; then
    cp state last-state
    MOVED_AT=$(now)
  fi
  if [ "$(now)" -lt $((MOVED_AT + STALL_SECONDS)) ] || [ -z "$(terminating <state)" ]; then
    return
  fi
  # The step's time runs on from one Job to the next, from the newest deletion.
  since=$({ terminating <state | values_of deleted && echo "$HELM_RELEASE_DELETED"; } | sort | tail -n 1)
  since=$(date -u -d "$(echo "${since%Z}" | tr T ' ')" +%s)
  if [ "$(now)" -ge $((since + STEP_SECONDS)) ]; then
    STEP_END=$(now)
    return
  fi
  log_what_remains
  exit "$STALLED"
}

helm_release_state_columns() {
  column suspend .spec.suspend
  column helm-chart .status.helmChart
  column remote '(not (not .spec.kubeConfig))'
  list_column ready .status.conditions \
    '(and (eq (print .type) "Ready") (printf "%v, %v: %.300v" .status .reason .message))'
}

# Flux does not uninstall a suspended HelmRelease when that is deleted.
log_what_suspending_leaves() {
  local row name chart
  if step_deletes; then
    not_in to-change <selected | matching ' suspend=true ' >staying
    log_objects 'warning: spared, and left suspended' staying
  fi
  case $STEP_VERB in
    suspend) cat to-change ;;
    delete*) matching ' suspend=true ' <to-change ;;
  esac | head -n 10 | while read -r row; do
    name=$(lines "$row" | cut -d ' ' -f 1,2)
    chart=$(lines "$row" | values_of helm-chart)
    if [ -n "$chart" ]; then
      log_once "once suspended, $name leaves its HelmChart $chart"
    fi
    if [ "$(lines "$row" | values_of remote)" != true ]; then
      log_once "warning: $name has no kubeConfig, so once suspended it leaves its workloads here"
    fi
  done
}

log_stuck_helm_releases() {
  cat to-change awaited | terminating | head -n 10 >stuck-releases
  awk "$AWK_COLUMN"'column("ready") != "" { print "  " $1, $2, "has Ready=" column("ready") }' \
    stuck-releases | sed 's/\\x20/ /g; s/\\x22/"/g; s/\\x27/'"'/g"
  log_commands 'Suspending a HelmRelease frees it, and leaves its workloads' "$(kubectl_by_hand)" \
    "patch --type=merge -p '$SUSPEND'" <stuck-releases
}
