# --- Time

# What a later step is left with, if it has no timeout of its own.
LEAST_STEP_SECONDS=10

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

# spare_seconds SECONDS_LEFT: reads the later steps' time needs, and prints all the time that they
# can spare. That is never less than an equal share.
spare_seconds() {
  awk -v left="$1" -v least="$LEAST_STEP_SECONDS" '
    { steps[$1]++ }
    /^[0-9]/ { left -= $1 }
    END {
      share = int(left / (1 + steps["share"] + steps["least"]))
      if (least > share) {
        least = share
      }
      print left - steps["share"] * share - steps["least"] * least
    }'
}

start_step_clock() {
  local seconds=$STEP_TIMEOUT
  if [ -z "$STEP_PART" ]; then
    STEP_NUMBER=$((STEP_NUMBER + 1))
    if [ -z "$seconds" ]; then
      seconds=$(tail -n "+$((STEP_NUMBER + 1))" time-needs | spare_seconds $((JOB_END - $(now))))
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
