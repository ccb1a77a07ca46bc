# --- How the janitor uses the runtime's `retry`

# Unlike a hook, the janitor has had its permissions for long, so a refusal is unlikely to pass.
MAX_REFUSALS=5
CALL_SECONDS=20
READ_SECONDS=180

# What helm and kubectl say when a hook has failed, or when they have waited in vain.
FINAL_ERRORS='LimitExceeded|DeadlineExceeded|pod .* failed|timed out waiting'
# The same in the words of Helm 4.
FINAL_ERRORS="$FINAL_ERRORS|(not ready|still exists).*status: "

# call_helm ARGUMENT...: one try, whose output is in the file `answer`.
call_helm() {
  timed "$(call_seconds)" helm "$@" >answer
}

# persist_read COMMAND...: for a call that changes nothing, and should be quick.
persist_read() {
  persist "$READ_SECONDS" "$@"
}

# persist SECONDS COMMAND...: as `retry`, with a time limit of its own. It logs nothing, since a
# release gets only one line in the log. Afterwards, `faults` prints what went wrong.
persist() {
  local STEP_END CALL_SECONDS=$CALL_SECONDS REFUSED_TRIES=0
  STEP_END=$(($(now) + $1))
  shift
  : >all-errors
  retry try_and_record "$@" >/dev/null
}

# try_and_record COMMAND...: one try of `persist`.
try_and_record() {
  local status=0
  "$@" || status=$?
  if [ "$status" = 0 ]; then
    return 0
  fi
  cat errors >>all-errors
  # `retry` knows a refusal only in kubectl's words, and not in helm's.
  if grep -qiE 'forbidden|denied|not ?found' errors; then
    REFUSED_TRIES=$((REFUSED_TRIES + 1))
  fi
  if is_last_try; then
    # `retry` stops once the time is up.
    STEP_END=0
  fi
  return "$status"
}

is_last_try() {
  [ "$REFUSED_TRIES" -ge "$MAX_REFUSALS" ] ||
    [ "$(seconds_left)" -le 1 ] ||
    grep -qE "$FINAL_ERRORS" errors
}

# Prints the last five different messages of the latest `persist`, on one line.
faults() {
  awk 'NF && !seen[$0]++' all-errors | tail -n 5 | paste -sd ' ' -
}
