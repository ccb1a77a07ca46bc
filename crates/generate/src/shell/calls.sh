# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Calling the API server, and outlasting its passing faults.

## delete_rows [ROWS]: deletes those of them, or else of $rows, that are not being deleted yet.
delete_rows() { change "$(lines "${1-$rows}" | being_deleted -v)" $action --ignore-not-found --wait=false; }

# change ROWS ARGUMENT...: has kubectl act on those objects, for 5 s at most, so that the list is never old.
## After a stall, the next try takes only the next object, and gives it twice the time.
change() {
  batch=$1 count=$(lines "$1" | grep -c .) answer=''; shift
  [ "$count" != 0 ] || return 0
  batch=$(lines "$batch" "$batch" | sed -n "$((stalls % count + 1)),$((stalls % count + (slice > 5 ? 1 : count)))p")
  #if patch_objects scale_objects
  kube 2 "$slice" "$@" -o "${printed-name}" -f - <<EOF
  #else
  kube 2 "$slice" "$@" -o name -f - <<EOF
  #end
$(lines "$batch" | as_manifests)
EOF
  case $?:$answer in
    124:) slice=$((slice * 2)) stalls=$((stalls + 1)) && say "$(cat errors)" ;;
    0:* | 124:*) slice=5 ;;
    #if patch_objects
    ## Any other status. A second `*` would look unreachable to shellcheck.
    [1-9]*) withhold_secrets; error=$(sed -n 1,3p errors) slice=5 && note_error && refused_changes=$((refused_changes + 1)) ;;
    #else
    *) error=$(sed -n 1,3p errors) slice=5 && note_error && refused_changes=$((refused_changes + 1)) ;;
    #end
  esac
}

# The API server quotes the whole object when it refuses a patch.
withhold_secrets() { [ "$kind" != Secret ] || sed -i -E 's/([{]|map\[).*/ (withheld, since it quotes the Secret)/' errors; }

# ask ARGUMENT...: makes a call that is safe to repeat, until it succeeds or the step's time is up.
## It may start up to 15 s after the step's end, so that the log can say what remains. After a long outage, what was
## listed before it is $outdated.
ask() {
  #if go_on
  [ "$(seconds_left)" -gt -15 ] || [ "${on_timeout-}" != go_on ] || go_on
  #end
  [ "$(seconds_left)" -gt -15 ] || fail 'the time is up'
  #if is_served pass_if_not_installed
  asked_at=$(date +%s) refusals=0 missing=0 answer=''
  #else
  asked_at=$(date +%s) refusals=0 answer=''
  #end
  until kube 10 "$patience" "$@"; do
    [ $? != 124 ] || patience=$((patience * 2))
    note_error && refusals=$((refusals + 1))
    #if is_served pass_if_not_installed
    ## An API group that stays missing is an answer: an empty one. A type can also go while the step runs.
    if grep -qE '\(NotFound\)|have a resource type' errors; then missing=$((missing + 1)); else missing=0; fi
    [ "$missing" -lt 3 ] || if [ "$2" = --raw ]; then return 0; else ${on_missing_type-}; fi
    #end
    if [ "$refusals" -ge 20 ] || [ "$(seconds_left)" -le -5 ]; then fail "$(tail -n 1 errors)"; fi
    [ "$(date +%s)" -lt $((asked_at + 5)) ] || outdated=yes
    sleep 1
  done
}

## Logs why kubectl failed, and succeeds if the API server refused. Even a refusal is tried 20 times, since the Job may
## start before its rights have arrived, and an API server that has just started may not know of them.
note_error() {
  say "will try again after: $(tail -n 1 errors)"
  ! grep -iE '^(error|unable|kubectl|the connection)' errors | grep -qvE 'server \((Forbidden|Invalid|BadRequest|NotFound)\)|denied( the)? request'
}

## kube MIN MAX ARGUMENT...: runs kubectl for the rest of the step's time, but for MIN to MAX seconds, and sets $answer.
## kubectl's own --request-timeout would turn off the pod's credentials.
kube() {
  left=$(seconds_left)
  limit=$((left < $1 ? $1 : left > $2 ? $2 : left)); shift 2
  { answer=$(timeout "$limit" kubectl --namespace="$namespace" "$@"); } 2>errors && return
  case $? in 124 | 143) echo "kubectl $1 gave no answer within ${limit}s" >errors && return 124 ;; *) return 1 ;; esac
}
