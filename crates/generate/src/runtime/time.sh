# --- Time

now() {
  date +%s
}

seconds_left() {
  echo $((STEP_END - $(now)))
}

# clamp NUMBER LEAST MOST
clamp() {
  echo $(($1 < $2 ? $2 : $1 > $3 ? $3 : $1))
}

# Adds a line for this step to the file `time-needs`: its timeout, `share` or `least`.
note_time_need() {
  if [ -n "$STEP_PART" ]; then
    return
  elif [ -n "$STEP_TIMEOUT" ]; then
    echo "$STEP_TIMEOUT"
  elif [ "$STEP_ON_TIMEOUT" = removeFinalizers ]; then
    # A slow step before it must not bring forward the moment at which finalizers are removed.
    echo share
  else
    echo least
  fi >>time-needs
}

# Reads the later steps' time needs, and prints all the time that those steps can spare. Each keeps
# five seconds. But if this step may pass by running out of time, each keeps half of an equal share,
# since the Job's outcome then depends on them.
spare_seconds() {
  awk -v left=$((JOB_END - $(now))) -v ending="$STEP_ON_TIMEOUT/$STEP_ON_ERROR" '
    { steps[$1]++ }
    /^[0-9]/ { left -= $1 }
    END {
      share = int(left / (1 + steps["share"] + steps["least"]))
      least = int(share / 2)
      if (ending == "fail/fail" && least > 5) {
        least = 5
      }
      print left - steps["share"] * share - steps["least"] * least
    }'
}

start_step_clock() {
  local seconds=$STEP_TIMEOUT
  if [ -z "$STEP_PART" ]; then
    STEP_NUMBER=$((STEP_NUMBER + 1))
    if [ -z "$seconds" ]; then
      seconds=$(tail -n "+$((STEP_NUMBER + 1))" time-needs | spare_seconds)
    fi
    STEP_END=$(($(now) + seconds))
  elif [ "$STEP_ON_TIMEOUT" = removeFinalizers ] && [ "$(seconds_left)" -lt 10 ]; then
    # Earlier lines have used up the step's time. These objects still get some, to go normally.
    STEP_END=$(($(now) + 10))
  fi
  if [ "$STEP_END" -gt "$JOB_END" ]; then
    STEP_END=$JOB_END
  fi
}
