# --- The options of the guard `meant`, and of a step

# Those that name the config's `owner` come last, and are like a step's.
read_guard_options() {
  ON_FAILED_INSTALL=spare
  OTHER_JOB=''
  ASKS_FLUX=''
  ASKS_ARGOCD=''
  OWNER_NAMESPACE=$POD_NAMESPACE
  WHEN_UNSURE=skip
  while [ $# -gt 0 ]; do
    case $1 in
      --on-failed-install) ON_FAILED_INSTALL=$2 ;;
      --other-job) OTHER_JOB=$2 ;;
      --ask) read_asked "$2" ;;
      --owner-namespace) OWNER_NAMESPACE=$2 ;;
      --when-unsure) WHEN_UNSURE=$2 ;;
      *) break ;;
    esac
    shift 2
  done
  HAS_OWNER=${1:+yes}
  read_step_options "$@"
}

read_asked() {
  case $1 in
    helmreleases) ASKS_FLUX=yes ;;
    applications) ASKS_ARGOCD=yes ;;
  esac
}

read_step_options() {
  STEP_VERB=''
  STEP_KIND=''
  STEP_RESOURCE=''
  STEP_VERSION=''
  STEP_PRESENCE=built-in
  STEP_NAMESPACE=$POD_NAMESPACE
  STEP_IS_NAMESPACED=true
  STEP_NAMES=''
  STEP_SELECTOR=''
  STEP_FIELD_SELECTOR=''
  STEP_NAME_PATTERN=''
  STEP_WHERE=''
  STEP_RELEASE=''
  STEP_ONLY_HOOKS=''
  STEP_INCLUDE_KEPT=''
  STEP_INCLUDE_IN_USE=''
  STEP_INCLUDE_FOREIGN=''
  STEP_KNOWN_CRDS=''
  STEP_SPARES=''
  STEP_PART=''
  STEP_TIMEOUT=''
  STEP_ON_TIMEOUT='fail'
  STEP_ON_ERROR='fail'
  STEP_WAITS=yes
  STEP_CLUSTER=''
  STEP_CLUSTER_IS_OPTIONAL=''
  STEP_MERGE=''
  STEP_MERGE_PATHS=''
  STEP_REPLICAS=''
  STEP_FINALIZERS=''
  STEP_KEEPS_NAMESPACE=''
  while [ $# -gt 0 ]; do
    if read_switch "$1"; then
      shift
    else
      read_option "$1" "$2"
      shift 2
    fi
  done
}

read_switch() {
  case $1 in
    --all-namespaces) STEP_NAMESPACE='' ;;
    --cluster-scoped)
      STEP_NAMESPACE=''
      STEP_IS_NAMESPACED=false
      ;;
    --if-installed) STEP_PRESENCE=optional ;;
    --unconfirmed) STEP_PRESENCE=unconfirmed ;;
    --only-hooks) STEP_ONLY_HOOKS=yes ;;
    --include-kept) STEP_INCLUDE_KEPT=yes ;;
    --include-in-use) STEP_INCLUDE_IN_USE=yes ;;
    --include-foreign) STEP_INCLUDE_FOREIGN=yes ;;
    --no-wait) STEP_WAITS='' ;;
    --optional-cluster) STEP_CLUSTER_IS_OPTIONAL=yes ;;
    --keep-namespace) STEP_KEEPS_NAMESPACE=yes ;;
    # One step of a config can take several lines, which share its time. A line that is `beside`
    # the previous one runs even if that has failed.
    --beside-previous) STEP_PART=beside ;;
    --after-previous) STEP_PART=after ;;
    *) return 1 ;;
  esac
}

read_option() {
  if [ -z "$2" ]; then
    # An empty selector, name or namespace would select everything.
    refuse_step_list "$1 is empty"
  fi
  case $1 in
    --kind) STEP_KIND=$2 ;;
    --resource) STEP_RESOURCE=$2 ;;
    --version) STEP_VERSION=$2 ;;
    --namespace) STEP_NAMESPACE=$2 ;;
    --names) STEP_NAMES=$2 ;;
    --selector) STEP_SELECTOR=$2 ;;
    --field-selector) STEP_FIELD_SELECTOR=$2 ;;
    --name-pattern) STEP_NAME_PATTERN=$2 ;;
    --where | --annotation) STEP_WHERE=$(lines "$STEP_WHERE" "$1 $2") ;;
    --of-release) STEP_RELEASE=$2 ;;
    --known-crds) STEP_KNOWN_CRDS=$2 ;;
    --spare) STEP_SPARES=$2 ;;
    --timeout) STEP_TIMEOUT=$2 ;;
    --on-timeout) STEP_ON_TIMEOUT=$2 ;;
    --on-error) STEP_ON_ERROR=$2 ;;
    --cluster) STEP_CLUSTER=$2 ;;
    --merge) STEP_MERGE=$2 ;;
    --merge-paths) STEP_MERGE_PATHS=$2 ;;
    --replicas) STEP_REPLICAS=$2 ;;
    --finalizers) STEP_FINALIZERS=$2 ;;
    *) refuse_step_list "unknown option $1" ;;
  esac
}

refuse_step_list() {
  lines "error: the step list is not valid: $1"
  exit "$FAILED"
}
