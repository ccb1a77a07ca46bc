# --- Working in rounds: list, change for a few seconds, and list again
#
# So an object that is relabelled or marked to be kept during a long step is spared from then on.

ROUND_SECONDS=5
# kubectl remembers each object that it has changed, so its memory grows with their number.
MAX_OBJECTS_PER_CALL=5000

# work_in_rounds find=FUNCTION change=FUNCTION action=WORD [NAME=VALUE]...
#   find              writes `to-change`, `awaited` and `in-use`. The work is done once all are empty
#   change            makes the writes to the cluster. A dry run calls only `find`
#   by_hand           kubectl's arguments for doing the same by hand, for the log
#   before_going_on   replaces `change` at the timeout, unless the step is to fail then
work_in_rounds() {
  local by_hand='' before_going_on=''
  local "$@"
  local round=0 log_at=0
  STEP_BY_HAND=$by_hand
  REFUSED_CHANGES=0
  STALLED_CALLS=0
  LAST_CALL_STALLED=''
  if [ -n "$DRY_RUN" ]; then
    "$find"
    log_dry_run "$action" to-change
    log_dry_run await awaited
    log_dry_run keep in-use ' (inUse, only until no workload uses it)'
    sed 's/^/would keep: /; s/ (kept)$//' spared
    return
  fi
  while true; do
    find_afresh "$find"
    if ! has_work_left; then
      break
    fi
    give_worker_back_if_stalled
    if [ "$round" -gt 0 ] && [ "$(seconds_left)" -le 0 ]; then
      if [ -z "$before_going_on" ] || [ "$STEP_ON_TIMEOUT" = fail ]; then
        time_is_up "$find"
      fi
      change=$before_going_on
      before_going_on=''
      if [ -n "$(not_terminating <to-change)" ]; then
        allow_ten_seconds
      fi
    elif [ "$REFUSED_CHANGES" -ge "$MAX_REFUSALS" ] && ! has_terminating_objects; then
      fail 'the API server refuses'
    fi
    if [ "$(now)" -ge "$log_at" ]; then
      log_objects "left to $action" to-change
      log_objects 'waiting for' awaited
      log_in_use
      log_at=$(($(now) + 5))
    fi
    round=$((round + 1))
    : >change-error
    : >changed
    "$change"
    if [ ! -s changed ]; then
      sleep 1
    fi
  done
  if [ "$round" = 0 ]; then
    echo "no $STEP_KIND to $action"
  fi
}

# Calls FUNCTION again if an outage has delayed it. Sets how long the round's changes may take: as
# long as the listing did, so that a very long list is not read again and again.
find_afresh() {
  local started
  touch outdated
  while [ -e outdated ]; do
    rm outdated
    started=$(now)
    "$1"
  done
  if [ -z "$LAST_CALL_STALLED" ]; then
    CHANGE_SECONDS=$(clamp $(($(now) - started)) "$ROUND_SECONDS" 60)
  fi
}

has_work_left() {
  [ -s to-change ] || [ -s awaited ] || [ -s in-use ]
}

has_terminating_objects() {
  [ -s awaited ] || [ -n "$(terminating <to-change)" ]
}

# change_objects FILE KUBECTL_ARGUMENT...
change_objects() {
  local objects=$1
  shift
  try_change "$objects" call_with_manifests "$@"
}

# call_with_manifests SECONDS KUBECTL_ARGUMENT...
call_with_manifests() {
  local seconds=$1
  shift
  as_manifests <rows >manifests
  timed "$seconds" kubectl "$@" -f manifests
}

# try_change FILE FUNCTION ARGUMENT...: one short try at these objects. The function gets them in the
# file `rows`, and its seconds before the arguments, and behaves as `timed` does. What it prints is
# added to the file `changed`. The next round shows what the try has achieved.
try_change() {
  local objects=$1 status=0 seconds
  shift
  : >answer
  : >attempted
  if [ ! -s "$objects" ]; then
    return
  fi
  # An object whose call hung goes to the back, so that it cannot starve the others.
  rotate_lines "$STALLED_CALLS" "$objects" >attempted
  if [ -n "$LAST_CALL_STALLED" ]; then
    filter_file attempted head -n 1
  else
    filter_file attempted head -n "$MAX_OBJECTS_PER_CALL"
  fi
  seconds=$(clamp "$(seconds_left)" 2 "$CHANGE_SECONDS")
  call_on_objects attempted "$seconds" "$@" || status=$?
  cat answer >>changed
  LAST_CALL_STALLED=''
  if [ "$status" = "$NO_ANSWER" ] && [ ! -s answer ]; then
    LAST_CALL_STALLED=yes
    STALLED_CALLS=$((STALLED_CALLS + 1))
    CHANGE_SECONDS=$((CHANGE_SECONDS * 2))
    log_once "$(cat errors)"
  elif [ "$status" = 1 ]; then
    note_change_error
  fi
}

# call_on_objects FILE SECONDS FUNCTION ARGUMENT...: one kubectl changes one object at a time, so long
# work is divided among three. If any of those meets an error, the status is 1.
call_on_objects() {
  local objects=$1 seconds=$2 call=$3 count=1 most=500 part processes='' process status=0
  shift 3
  if [ "$call" = delete_each_by_uid ]; then
    most=2
  fi
  # A short page means large objects, of which one at a time is work enough for the API server.
  if [ "$(wc -l <"$objects")" -gt "$most" ] && [ "$PAGE_OBJECTS" -ge 500 ]; then
    count=3
  fi
  for part in $(seq "$count"); do
    mkdir -p "part-$part"
    awk "NR % $count == $part - 1" "$objects" >"part-$part/rows"
    (cd "part-$part" && "$call" "$seconds" "$@" >answer) &
    processes="$processes $!"
  done
  for process in $processes; do
    wait "$process" || status=$((status == 1 ? 1 : $?))
  done
  seq "$count" | sed 's|.*|part-&/answer|' | xargs cat >answer
  seq "$count" | sed 's|.*|part-&/errors|' | xargs cat >errors
  return "$status"
}

# rotate_lines COUNT FILE: prints the file with that many of its first lines moved to the end.
rotate_lines() {
  local count
  count=$(($1 % $(wc -l <"$2")))
  tail -n "+$((count + 1))" "$2"
  head -n "$count" "$2"
}

note_change_error() {
  if [ "$STEP_KIND" = Secret ]; then
    withhold_secret_errors
  fi
  head -n 3 errors >change-error
  log_once "will try again after: $(tail -n 1 errors)"
  if is_refusal; then
    REFUSED_CHANGES=$((REFUSED_CHANGES + 1))
  fi
}

# The API server and its webhooks may quote a Secret in any form, so only the kind of error is left.
withhold_secret_errors() {
  filter_file errors awk -v withheld='(withheld, since it may quote the Secret)' '
    /^(Unable to connect|The connection)|is forbidden: User "[^ ]*" cannot / { print; next }
    match($0, /^Error from server [(][A-Za-z]+[)]/) { print substr($0, 1, RLENGTH) ": " withheld; next }
    /denied( the)? request/ { print "Error from server (Forbidden): " withheld; next }
    /^The .* is invalid/ { print "Error from server (Invalid): " withheld; next }
    /^[Ee]rror/ || NR == 1 { print "error: " withheld }'
}

# time_is_up FIND: ends the step as its --on-timeout says.
time_is_up() {
  if [ "$STEP_ON_TIMEOUT" = removeFinalizers ] && [ -n "$(cat to-change awaited | head -n 1)" ]; then
    echo 'warning: the time is up; removing finalizers, as onTimeout says'
    STEP_END=$(($(now) + 10))
    STEP_ON_TIMEOUT='fail'
    cat to-change awaited | head -n 3 | cut -d ' ' -f 1,2 >>"$HOME/forced"
    work_in_rounds find="$1" change=delete_by_force action=delete by_hand=delete
    exit "$DONE"
  fi
  go_on_or_fail
}

# A change that still ends in an error is no timeout to go on after.
go_on_or_fail() {
  if [ "$STEP_ON_TIMEOUT" != continue ] || [ -s change-error ]; then
    fail 'the time is up'
  fi
  echo 'warning: the time is up; going on, as onTimeout says'
  log_what_remains
  exit "$LEFT_UNDONE"
}
