# --- Calling the API server, and outlasting its passing faults

# The exit statuses of `timed` and the `retry` functions, besides 0 and 1.
NO_ANSWER=124
NOT_FOUND=44
FORBIDDEN=43

# Even a refusal is tried this often: the Job may start before its permissions have arrived.
MAX_REFUSALS=20

# How long a call may take. It doubles whenever a call hangs.
CALL_SECONDS=15

# kubectl spends a third of its start on reading its help texts. For French it has only seven, and no
# message is translated.
QUICK_START=LC_ALL=fr_FR.UTF-8

# timed SECONDS COMMAND...: leaves the command's messages in the file `errors`. kubectl's own
# --request-timeout would turn off the pod's credentials.
timed() {
  local seconds=$1 status=0
  shift
  # The braces also catch the shell's own word on a command that was killed.
  { timeout "$seconds" env "$QUICK_START" "$@"; } 2>errors || status=$?
  case $status in
    0) ;;
    124 | 143)
      echo "$1 $2 gave no answer within ${seconds}s" >errors
      return "$NO_ANSWER"
      ;;
    *) return 1 ;;
  esac
}

# call_kubectl ARGUMENT...: one try, whose output is in the file `answer`.
call_kubectl() {
  timed "$(call_seconds)" kubectl "$@" >answer
}

call_seconds() {
  clamp "$(seconds_left)" 10 "$CALL_SECONDS"
}

# retry COMMAND...: repeats a harmless call until it succeeds, or the step's time is up. It gives
# $NOT_FOUND only after three such answers in a row, since a restarting server gives some too.
retry() {
  local status started refusals=0 not_found=0
  started=$(now)
  while true; do
    status=0
    "$@" || status=$?
    if [ "$status" = 0 ]; then
      return 0
    elif [ "$status" = "$NO_ANSWER" ]; then
      CALL_SECONDS=$((CALL_SECONDS * 2))
    fi
    if grep -q '^Error from server (NotFound)' errors; then
      not_found=$((not_found + 1))
    else
      not_found=0
      log_once "will try again after: $(tail -n 1 errors)"
    fi
    if is_refusal; then
      refusals=$((refusals + 1))
    fi
    if [ "$not_found" -ge 3 ]; then
      return "$NOT_FOUND"
    elif [ "$refusals" -ge "$MAX_REFUSALS" ] || [ "$(seconds_left)" -le -5 ]; then
      return 1
    fi
    if [ "$(now)" -ge $((started + 5)) ]; then
      # After so long an outage, what was listed before it must be listed again.
      touch outdated
    fi
    sleep 1
  done
}

# retry_or_fail COMMAND...: as `retry`, but fails the step if there is no answer. A call may start
# up to 15 s after the step's end, so that the log can say what remains.
retry_or_fail() {
  local status=0
  if [ "$(seconds_left)" -le -15 ]; then
    go_on_or_fail
  fi
  retry "$@" || status=$?
  if [ "$status" = 1 ]; then
    fail "$(tail -n 1 errors)"
  fi
  return "$status"
}

# retry_if_allowed COMMAND...: as `retry_or_fail`, but gives $FORBIDDEN if the permission is lacking.
retry_if_allowed() {
  local status=0 MAX_REFUSALS=$MAX_REFUSALS
  if [ -n "$EXISTING_ACCOUNT" ]; then
    # Unlike generated permissions, this account's cannot be about to arrive.
    MAX_REFUSALS=3
  fi
  retry "$@" || status=$?
  if [ "$status" = 1 ] && grep -q Forbidden errors; then
    return "$FORBIDDEN"
  elif [ "$status" = 1 ]; then
    fail "$(tail -n 1 errors)"
  fi
  return "$status"
}

# retry_built_in COMMAND...: as `retry_if_allowed`, for a list that every cluster serves once ready.
retry_built_in() {
  until retry_if_allowed "$@"; do
    if [ $? = "$FORBIDDEN" ]; then
      return "$FORBIDDEN"
    elif [ "$(seconds_left)" -le 0 ]; then
      fail "$(tail -n 1 errors)"
    fi
  done
}

# retry_until_served COMMAND...: as `retry_built_in`, for a list that the step cannot do without.
retry_until_served() {
  retry_built_in "$@" || fail "$(tail -n 1 errors)"
}

# try_once COMMAND...: for a caller that wants no retries.
try_once() {
  "$@"
}

# Whether the API server has refused the last call, rather than failed at it.
is_refusal() {
  ! grep -iE '^(error|unable|kubectl|the connection)' errors |
    grep -qvE 'server \((Forbidden|Invalid|BadRequest|NotFound)\)|denied( the)? request'
}
