# The janitor's functions, which build on the runtime. They too are the same for every config: what
# one janitor does is in the container's first argument, as `rule` lines and one `sweep` line.

# --- The janitor's two commands

RULES=''

# rule [--names PATTERN,...] [--labels TERM,...] --ttl TTL: adds a row to $RULES.
rule() {
  local names='' labels='' ttl=''
  while [ $# -gt 0 ]; do
    case $1 in
      --names) names=$2 ;;
      --labels) labels=$2 ;;
      --ttl) ttl=$2 ;;
      *) end_sweep "unknown option $1" ;;
    esac
    shift 2
  done
  RULES=$(lines "$RULES" "Rule names=$names labels=$labels ttl=$ttl")
}

# sweep --namespaces 'NAMESPACE...' --own-marker MARKER [--dry-run]
# A failure does not stop the sweep, but makes the Job fail at the end.
sweep() {
  read_sweep_options "$@"
  SWEEP_START=$(now)
  HAS_FAILED=''
  # The runtime's log reads these.
  STEP_RESOURCE=''
  touch logged to-change awaited
  discover_flux
  find_owners
  judge_namespaces
  act_on_verdicts
  [ -z "$HAS_FAILED" ]
}

read_sweep_options() {
  DRY_RUN=''
  while [ $# -gt 0 ]; do
    if [ "$1" = --dry-run ]; then
      DRY_RUN=yes
      shift
      continue
    fi
    case $1 in
      --namespaces) NAMESPACES=$2 ;;
      --own-marker) OWN_MARKER=$2 ;;
      *) end_sweep "unknown option $1" ;;
    esac
    shift 2
  done
}

# Writes the HelmReleases to the file `owners`, and sets $SWEPT_NAMESPACES to the namespaces whose
# HelmReleases are known. In any other namespace, a release of Flux would pass for a plain one.
find_owners() {
  local namespace
  SWEPT_NAMESPACES=''
  : >owners
  for namespace in $NAMESPACES; do
    if list_helm_releases "$namespace" >>owners; then
      SWEPT_NAMESPACES="$SWEPT_NAMESPACES $namespace"
    else
      log_sweep_error "cannot list the HelmReleases of namespace $namespace, so it is not swept: \
$(faults)"
    fi
  done
}

# Writes the file `verdicts`.
judge_namespaces() {
  local namespace
  : >verdicts
  for namespace in $SWEPT_NAMESPACES; do
    if ! list_revisions namespace="$namespace" >revisions ||
      ! judge namespace="$namespace" owners=owners revisions=revisions >>verdicts; then
      log_sweep_error "cannot list the releases of namespace $namespace: $(faults)"
    fi
  done
}

# Logs one line for each release. Those that have waited longest for a try come first, so that
# releases that hang cannot use up every run.
act_on_verdicts() {
  local tab age reason outcome
  tab=$(printf '\t')
  sort -t "$tab" -k 1,1n -k 2,2 -k 3,3 verdicts >queue
  while IFS=$tab read -r _ RELEASE_NAMESPACE RELEASE_NAME RELEASE_REVISION RELEASE_STATUS \
    RELEASE_OWNER age reason outcome; do
    if [ "$outcome" = expired ]; then
      outcome=$(remove_release </dev/null) || HAS_FAILED=yes
    fi
    lines "$RELEASE_NAMESPACE/$RELEASE_NAME age=$age rule=\"$reason\" $outcome"
  done <queue
}

log_sweep_error() {
  lines "error: $1"
  HAS_FAILED=yes
}

end_sweep() {
  log_sweep_error "$1"
  exit 1
}
