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

# Whether the step can pass although its time has run out.
may_pass_unfinished() {
  [ "$STEP_ON_TIMEOUT" != fail ] || [ "$STEP_ON_ERROR" != fail ]
}

# Adds a line to the file `time-needs`, with the time that an earlier step must leave to this one.
note_time_need() {
  if [ -n "$STEP_PART" ]; then
    return
  elif [ -n "$STEP_TIMEOUT" ]; then
    echo "$STEP_TIMEOUT"
  elif [ "$STEP_ON_TIMEOUT" = removeFinalizers ]; then
    # A slow step before it must not bring forward the moment at which finalizers are removed.
    echo equal-share
  elif may_pass_unfinished; then
    echo half-share
  else
    echo moment
  fi >>time-needs
}

# Reads the later steps' time needs, and prints all the time that those steps can spare. If this
# step can pass unfinished, the Job's outcome depends on the later ones, so they keep more than a moment.
spare_seconds() {
  local moment=5
  if may_pass_unfinished; then
    moment=$JOB_SECONDS
  fi
  awk -v left=$((JOB_END - $(now))) -v moment="$moment" '
    /^[0-9]/ { left -= $1 }
    /^[a-z]/ { steps[$1]++ }
    /^[a-z]/ { sharers++ }
    END {
      share = int(left / (1 + sharers))
      half = int(share / 2)
      if (moment > half) {
        moment = half
      }
      left -= steps["equal-share"] * share + steps["half-share"] * half
      print left - steps["moment"] * moment
    }'
}

# Earlier objects may have used up the step's time. The later ones still get some, to go normally,
# before they lose their finalizers.
allow_ten_seconds() {
  if [ "$STEP_ON_TIMEOUT" = removeFinalizers ] && [ "$(seconds_left)" -lt 10 ]; then
    STEP_END=$(($(now) + 10))
  fi
}

start_step_clock() {
  local seconds=$STEP_TIMEOUT
  if [ -z "$STEP_PART" ]; then
    STEP_NUMBER=$((STEP_NUMBER + 1))
    if [ -z "$seconds" ]; then
      seconds=$(tail -n "+$((STEP_NUMBER + 1))" time-needs | spare_seconds)
    fi
    STEP_SECONDS=$seconds
    STEP_END=$(($(now) + seconds))
  else
    allow_ten_seconds
  fi
  if [ "$STEP_END" -gt "$JOB_END" ]; then
    STEP_END=$JOB_END
  fi
}
