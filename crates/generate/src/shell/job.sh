# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# The frame of every hook's Job: its start, its time and its end. The files of this folder share their variables.

## start_job SECONDS SKIP_SWITCH
start_job() {
  set -fu; exec 2>&1; cd "$HOME" || exit
  job_end=$(($(date +%s) + $1)) skip_switch=$(renamed "$2") dry_run=${KRM_TEARDOWN_DRY_RUN-}
  ## No row starts with a quote, so until `spare_kept` is called nothing counts as kept.
  type='' namespace='' names='' labels='' fields='' keep_marks='^"' extra=''
  rows='' awaited='' kept='' action='' error='' said='' patience=15
  [ -z "${SKIP_REASON+set}" ] || skip "$SKIP_REASON"
}

## start_step TITLE SECONDS
start_step() {
  echo "== $1"
  step_end=$(($(date +%s) + $2 < job_end ? $(date +%s) + $2 : job_end))
}

## share STEPS RESERVED: what is left of the Job's time, less RESERVED seconds, divided among STEPS.
share() { echo $(((job_end - $(date +%s) - $2) / $1)); }

seconds_left() { echo $((step_end - $(date +%s))); }

lines() { printf '%s\n' "$@"; }
