# --- Selecting a step's objects, less those that the uninstall itself relies on

# select_objects [COLUMNS]: prepares `find_selected`, or ends the step if its type is not installed.
select_objects() {
  local spare
  STEP_COLUMNS=${1-}
  if is_reach_limited; then
    STEP_COLUMNS=$(lines "$STEP_COLUMNS" && origin_columns)
  elif spares_foreign; then
    STEP_COLUMNS=$(lines "$STEP_COLUMNS" && ownership_columns)
  fi
  case $STEP_RESOURCE in
    "$HELM_RELEASES") STEP_COLUMNS=$(lines "$STEP_COLUMNS" && helm_release_state_columns) ;;
    "$CRDS") STEP_COLUMNS=$(lines "$STEP_COLUMNS" && crd_columns) ;;
  esac
  STEP_TESTS=$(where_tests)
  find_step_type
  check_paths
  if [ -n "$STEP_ONLY_HOOKS" ]; then
    add_test field_starts_with '' metadata annotations helm.sh/hook
  fi
  if [ -n "$STEP_RELEASE" ]; then
    select_release_objects
  fi
  : >spared-paths
  for spare in $STEP_SPARES; do
    add_spare "$spare"
  done
}

# Writes the selected objects to the file `to-change`, but those that must stay to `spared`.
find_selected() {
  until list_objects into=selected api="$STEP_API" resource="${STEP_RESOURCE%%.*}" \
    namespace="$STEP_NAMESPACE" names="$STEP_NAMES" selector="$STEP_SELECTOR" \
    fields="$STEP_FIELD_SELECTOR" tests="$STEP_TESTS" columns="$STEP_COLUMNS"; do
    # The type may have gone since the step began.
    find_step_type
    wait_for_type
  done
  filter_file selected only_name_pattern "$STEP_NAME_PATTERN"
  filter_file selected not_in spared-paths
  cp selected to-change
  : >spared
  if is_reach_limited; then
    spare_out_of_reach
  fi
  spare_kept
  spare_foreign
  if [ "$STEP_RESOURCE" = "$HELM_RELEASES" ]; then
    log_what_suspending_leaves
  fi
}

# add_spare REASON, or add_spare REASON=NAMESPACE/NAME for one object.
add_spare() {
  local object=${1#*=}
  case $1 in
    keptByOtherMark) STEP_INCLUDE_KEPT=by-helm ;;
    hooks) add_selector '!krm-teardown.dev/hook' ;;
    markers) add_selector '!krm-teardown.dev/marker' ;;
    helmRecords) spare_helm_records ;;
    defaults) spare_defaults ;;
    account) spare_object "$POD_NAMESPACE/$EXISTING_ACCOUNT" ;;
    credentials) spare_credentials ;;
    ownNamespace) spare_object "/$POD_NAMESPACE" ;;
    owner=*/*) spare_object "$object" ;;
    owner=* | laterKubeconfig=*) spare_object "$POD_NAMESPACE/$object" ;;
    *) fail "unknown reason to spare: $1" ;;
  esac
}

spare_object() {
  lines "spared $1" >>spared-paths
}

# A later step or pod may need these. Each kubeconfig is mounted in a folder of its Secret's name.
spare_credentials() {
  local name
  for name in ${PULL_SECRETS-} $(ls /var/run/kubeconfigs 2>/dev/null); do
    spare_object "$POD_NAMESPACE/$name"
  done
}

# Under HELM_DRIVER=configmap, Helm's release records are ConfigMaps.
spare_helm_records() {
  if [ "$STEP_KIND" = Secret ]; then
    add_field_selector 'type!=helm.sh/release.v1'
  else
    add_selector 'owner!=helm'
  fi
}

# Kubernetes puts these in every namespace, and would only put them back.
spare_defaults() {
  if [ "$STEP_KIND" = ConfigMap ]; then
    add_field_selector 'metadata.name!=kube-root-ca.crt'
  else
    add_field_selector 'metadata.name!=default'
  fi
}

add_selector() {
  STEP_SELECTOR=${STEP_SELECTOR:+$STEP_SELECTOR,}$1
}

add_field_selector() {
  STEP_FIELD_SELECTOR=${STEP_FIELD_SELECTOR:+$STEP_FIELD_SELECTOR,}$1
}

# add_test COMMAND...: adds what the command prints to the tests of the row template.
add_test() {
  local test
  test=$("$@")
  STEP_TESTS=$(lines "$STEP_TESTS" "$test")
}

# Prints the tests for each --annotation KEY=VALUE and --where PATH=VALUE.
where_tests() {
  local line test
  lines "$STEP_WHERE" | while IFS='' read -r line; do
    test=${line#* }
    # shellcheck disable=SC2046
    case $line in
      --annotation*) field_is "${test#*=}" metadata annotations "${test%%=*}" ;;
      --where*) field_is "${test#*=}" $(keys_of_path "${test%%=*}") ;;
    esac
  done
}

# Prints `spec rules 0 a.b` for `spec.rules[0].a\.b`.
keys_of_path() {
  lines "$1" | sed 's/\\[.]/=/g; s/[].[]/ /g; s/=/./g'
}

# Selects the objects that the chart's applier has marked as the release's.
select_release_objects() {
  local application group
  if [ -n "$STEP_CLUSTER" ] || is_marked_by_helm; then
    add_selector app.kubernetes.io/managed-by=Helm
    add_test field_is "${STEP_RELEASE#*/}" metadata annotations meta.helm.sh/release-name
    add_test field_is "${STEP_RELEASE%/*}" metadata annotations meta.helm.sh/release-namespace
    return
  fi
  application=$(values_of tracking-id <"$HOME/sample" | cut -d : -f 1)
  # Argo CD does not annotate CRDs. Only deleteUnusedCRDs has names too, and may pass without them.
  if [ -n "$STEP_NAMES" ]; then
    leave_undone 'the templated CRDs stay: without Helm, nothing shows that this release installed them'
    exit "$LEFT_UNDONE"
  elif [ -z "$application" ] || [ "$STEP_KIND" = CustomResourceDefinition ]; then
    fail "fromInput cannot find the objects of this chart: neither Helm nor Argo CD has annotated \
them. Use names or a selector"
  fi
  group=$(lines "$STEP_RESOURCE" | cut -s -d . -f 2-)
  add_test field_starts_with "$application:$group/$STEP_KIND:" \
    metadata annotations argocd.argoproj.io/tracking-id
}

# Without a sample, Helm's marks are taken.
is_marked_by_helm() {
  case $APPLIER in
    helm | flux) ;;
    *) [ ! -s "$HOME/sample" ] || [ -n "$(values_of release <"$HOME/sample")" ] ;;
  esac
}
