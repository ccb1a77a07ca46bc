# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# The frame of every hook's Job: its start, its time and its end. The files of this folder share their variables.

start_job() {
  set -fu; exec 2>&1; cd "$HOME" || exit
  [ -z "${SKIP_REASON+set}" ] || { lines "Teardown skipped: $SKIP_REASON" && exit 0; }
  job_end=$(($(date +%s) + $1))
  type='' namespace='' names='' labels='' fields='' spare_annotated='' extra=''
  rows='' awaited='' kept='' action='' error='' said='' patience=15
}

# start_step TITLE SECONDS
start_step() {
  echo "== $1"
  step_end=$(($(date +%s) + $2))
  [ "$step_end" -le "$job_end" ] || step_end=$job_end
}

# share STEPS RESERVED: what is left of the Job's time, less RESERVED seconds, divided among STEPS.
share() { echo $(((job_end - $(date +%s) - $2) / $1)); }

seconds_left() { echo $((step_end - $(date +%s))); }

lines() { printf '%s\n' "$@"; }
