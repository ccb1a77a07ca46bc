# --- How a Job ends, and the Event that outlasts its log

end_job() {
  if [ -n "$HAS_FAILED$MUST_STOP" ]; then
    stop_job
  fi
  settle_markers
  if [ -n "$HAS_LEFT_WORK" ]; then
    leave_event TeardownFailed "the Job has passed, with work left undone. $(cat causes)"
  fi
  if [ -e forced ]; then
    leave_event TeardownFailed "the Job has passed, but removed finalizers by force: $(cat forced)"
  fi
  if [ "$REACH" = nothing ]; then
    lines "Teardown skipped: $WHY"
  elif [ -n "$HAS_LEFT_WORK" ]; then
    echo 'Teardown ended with work left undone; see the warnings above'
  elif [ -n "$DRY_RUN" ]; then
    return
  elif [ -n "$WHY" ]; then
    lines "Teardown held back: $WHY"
  elif [ -e forced ]; then
    echo 'Teardown done, but finalizers were removed by force; what they guarded may remain'
  elif [ -n "$HAS_NOT_WAITED" ]; then
    echo 'Teardown done, without waiting for everything to go'
  else
    echo 'Teardown complete'
  fi >outcome
}

# The outcome waits in a file while the Job tidies up, so that it is the log's last line.
print_outcome() {
  if [ -e outcome ]; then
    cat outcome
  fi
}

stop_job() {
  if [ "$JOB_EVENT" = post-delete ] && [ "$APPLIER" != argocd ]; then
    # No Job will follow this one.
    settle_markers
  fi
  way_out >outcome
  leave_event TeardownFailed "$(head -c 550 causes) $(cat outcome)"
  exit 1
}

way_out() {
  local kubectl="kubectl -n $POD_NAMESPACE" skip release
  skip="$kubectl create configmap $(marker_name skip) --from-literal=reason='skipped by hand'"
  case $APPLIER/$JOB_EVENT in
    destroy/*) echo 'The teardown has stopped. Mend the cause and run the same command again.' ;;
    argocd/*)
      echo 'The teardown has failed, and Argo CD tries it again. Mend the cause.'
      echo "Or skip the teardown with: $skip"
      echo 'Delete that ConfigMap once the Application has gone.'
      ;;
    flux/pre-delete)
      echo 'The uninstall has stopped. Mend the cause, or set spec.uninstall.disableHooks:'
      release=${HELM_RELEASE:-NAMESPACE/NAME}
      echo "kubectl -n ${release%/*} patch helmrelease ${release#*/} --type=merge" \
        "-p '{\"spec\":{\"uninstall\":{\"disableHooks\":true}}}'"
      if [ -z "$HELM_RELEASE_DELETED" ]; then
        echo 'If the HelmRelease stays, unset that afterwards.' \
          'Flux does not try a remedy again; finish that with helm uninstall.'
      fi
      ;;
    */pre-delete)
      echo 'The uninstall has stopped. Mend the cause and run it again.'
      if [ -z "$APPLIER" ]; then
        echo 'Under Flux, the way out is spec.uninstall.disableHooks.'
      fi
      echo "Or skip the teardown with: $skip"
      echo 'Then run the uninstall again. The next install removes that ConfigMap.'
      ;;
    *) echo 'The teardown has failed, and Helm does not run it again. Finish it by hand.' ;;
  esac
}

# leave_event REASON MESSAGE: the API server takes 1,024 bytes of it.
leave_event() {
  if [ -n "$DRY_RUN" ]; then
    return
  fi
  cat >event <<END
apiVersion: v1
kind: Event
metadata: {generateName: "$JOB_NAME-", namespace: "$POD_NAMESPACE"}
involvedObject: {apiVersion: batch/v1, kind: Job, name: "$JOB_NAME", namespace: "$POD_NAMESPACE"}
source: {component: krm-teardown}
type: Warning
reason: $1
lastTimestamp: "$(date -u +%Y-%m-%dT%H:%M:%SZ)"
message: |-
  ${JOB_EVENT:+$JOB_EVENT: }$(printf %s "$2" | tr '\n' ' ' | tr -c ' -~' '?' | head -c 1000)
END
  for _ in 1 2 3; do
    if timed 4 kubectl create --validate=false -f event >answer; then
      return
    fi
    sleep 1
  done
  lines "warning: no Event records this: $(tail -n 1 errors)"
}
