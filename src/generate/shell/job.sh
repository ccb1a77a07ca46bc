# shellcheck shell=sh disable=SC2034,SC2154
# The frame of every Job: time, calls, failure. The files of this folder share their variables.

lines() {
  printf '%s\n' "$@"
}

# start_job SECONDS
start_job() {
  job_end=$(($(date +%s) + $1))
  step_end=$job_end
  select_type '' '' ''
}

# start_step TITLE SECONDS
start_step() {
  echo "== $1"
  step_end=$(($(date +%s) + $2))
  [ "$step_end" -le "$job_end" ] || step_end=$job_end
}

# share STEPS RESERVED: what is left of the Job's time, less RESERVED seconds, divided among STEPS.
share() {
  echo $(((job_end - $(date +%s) - $2) / $1))
}

# Sleeps between two looks. Fails when the step's time is up.
pause() {
  [ "$(date +%s)" -lt "$step_end" ] && sleep 1
}

# Runs kubectl with a time limit. Its own --request-timeout would turn off the pod's credentials.
kube() {
  now=$(date +%s)
  if [ "$now" -gt $((job_end + 15)) ]; then
    echo "error: the Job's time is up" >&2
    return 1
  fi
  limit=$((step_end - now > 5 ? step_end - now : 5))
  timeout "$limit" kubectl ${ns:+"--namespace=$ns"} "$@" && return
  [ $? -lt 124 ] || echo "error: kubectl $1 gave no answer within ${limit}s" >&2
  return 1
}

# await_right NAMESPACE VERB GROUP RESOURCE NAME: Argo CD may create the Job before its RBAC.
await_right() {
  until kube create --raw /apis/authorization.k8s.io/v1/selfsubjectaccessreviews -f - <<EOF | grep -q '"allowed": *true'
{"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "spec": {"resourceAttributes":
 {"namespace": "$1", "verb": "$2", "group": "$3", "resource": "$4", "name": "$5"}}}
EOF
  do
    pause || break
  done
}

# abort [CAUSE]: fails the step, and says how to finish it by hand.
abort() {
  echo "error: ${1:-a call to the API server failed}" >&2
  if [ -n "$rows$claims" ]; then
    describe_rest
  elif [ -n "$action" ]; then
    echo "  To see what is left: $by_hand get $type ${names:-"-l '$selector'${fields:+ --field-selector $fields}"}" >&2
    echo "  To finish by hand, for each that should go: $by_hand $action NAME" >&2
  fi
  exit 1
}

describe_rest() {
  describe "$kind" "$type" "$action" "$rows" >&2
  describe PersistentVolumeClaim persistentvolumeclaims 'delete persistentvolumeclaims' "$claims" >&2
}

# describe KIND TYPE ACTION ROWS
describe() {
  [ -n "$4" ] || return 0
  lines "$4" | awk -F '\t' -v kind="$1" '{ print "  " kind " " $1 " remains; finalizers: " ($3 == "" ? "none" : $3) }'
  echo "  To finish by hand: $by_hand $3 $(lines "$4" | names_of | tr '\n' ' ')"
  stuck=$(lines "$4" | awk -F '\t' '$2 != ""' | names_of | tr '\n' ' ')
  [ -z "$stuck" ] ||
    echo "  If nothing will clear the finalizers: $by_hand patch $2 $stuck--type=merge -p '{\"metadata\":{\"finalizers\":null}}'"
}

give_up() {
  abort 'the time is up'
}

carry_on() {
  echo 'warning: the time is up; going on, as onTimeout says' >&2
  describe_rest
}

# stop_uninstall SWITCH
stop_uninstall() {
  echo 'The uninstall has stopped. Mend the cause and run it again. Or skip the teardown with'
  echo "  kubectl -n $POD_NAMESPACE create configmap $1 --from-literal=reason='skipped by hand'"
  echo 'then run the uninstall again, and delete that ConfigMap afterwards.'
  exit 1
}

leave_unfinished() {
  echo 'The teardown is not complete, and Helm does not run it again. Finish it by hand, as shown above.'
  exit 1
}
