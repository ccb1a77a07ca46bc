# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Calling the API server, and outlasting its passing faults.

# delete_rows [ROWS]: deletes those of them, or else of $rows, that are not being deleted yet.
delete_rows() { change "$(lines "${1-$rows}" | being_deleted -v)" $action --ignore-not-found --wait=false; }

# change ROWS ARGUMENT...: has kubectl act on those objects. It is stopped after $slice seconds, so that they are
# listed again before more are changed. If it achieved nothing in that time, it gets twice as long the next time.
change() {
  batch=$1 answer=''; shift
  [ -n "$batch" ] || return 0
  kube 2 "$slice" "$@" -o name -f - <<EOF
$(lines "$batch" | as_manifests)
EOF
  case $? in
    1) error=$(sed -n 1,3p errors) && note_error && refused_changes=$((refused_changes + 1)) ;;
    124) if [ -n "$answer" ]; then slice=5; else slice=$((slice * 2)) && say "$(cat errors)"; fi ;;
  esac
}

# ask ARGUMENT...: makes a call that is safe to repeat, until it succeeds. It may start up to 15 s after the step's end,
# so that the log can say what remains. After a long outage, what was listed before it is $outdated.
ask() {
  #if go_on
  [ "$(seconds_left)" -gt -15 ] || [ "${on_timeout-}" != go_on ] || go_on
  #end
  [ "$(seconds_left)" -gt -15 ] || fail 'the time is up'
  asked_at=$(date +%s) refusals=0 answer=''
  until kube 10 "$patience" "$@"; do
    [ $? != 124 ] || patience=$((patience * 2))
    note_error && refusals=$((refusals + 1))
    #if is_served pass_if_not_installed
    # An API group that stays missing is an answer: an empty one.
    [ "$2" != --raw ] || [ "$refusals" -lt 3 ] || ! grep -q '(NotFound)' errors || return 0
    #end
    if [ "$refusals" -ge 20 ] || [ "$(seconds_left)" -le -5 ]; then fail "$(tail -n 1 errors)"; fi
    [ "$(date +%s)" -lt $((asked_at + 5)) ] || outdated=yes
    sleep 1
  done
}

# Logs why kubectl failed, and succeeds if the API server refused. Even a refusal is tried 20 times, since the Job may
# start before its rights have arrived, and an API server that has just started may not know of them.
note_error() {
  say "will try again after: $(tail -n 1 errors)"
  ! grep -qvE '^Error from server \((Forbidden|Invalid|BadRequest|NotFound)\)|denied( the)? request|^Warning' errors
}

# kube MIN MAX ARGUMENT...: runs kubectl for the rest of the step's time, but for MIN to MAX seconds, and sets $answer.
# kubectl's own --request-timeout would turn off the pod's credentials.
kube() {
  limit=$(seconds_left)
  limit=$((limit < $1 ? $1 : limit > $2 ? $2 : limit))
  shift 2
  { answer=$(timeout "$limit" kubectl --namespace="$namespace" "$@"); } 2>errors && return
  case $? in 124 | 143) echo "kubectl $1 gave no answer within ${limit}s" >errors && return 124 ;; *) return 1 ;; esac
}
