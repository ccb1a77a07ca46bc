# --- The verbs require-absent and wait-absent, which change nothing

require_absent() {
  select_objects
  find_selected
  if [ -n "$DRY_RUN" ]; then
    log_dry_run 'stop at' to-change
  elif [ -s to-change ]; then
    note_error 'the release cannot be uninstalled while these exist; nothing has been deleted'
    log_what_remains
    exit "$REFUSED"
  fi
}

wait_absent() {
  select_objects
  work_in_rounds find=find_to_await change=true action=await
}

find_to_await() {
  find_selected
  mv to-change awaited
  : >to-change
}
