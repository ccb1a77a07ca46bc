# --- Finding where the cluster serves the step's type

# api_path API_VERSION
api_path() {
  case $1 in
    */*) echo "/apis/$1" ;;
    *) echo "/api/$1" ;;
  esac
}

# Sets $STEP_API to a path such as /apis/apps/v1, or to nothing if the type is not installed. It
# asks the API group itself, since kubectl has the same words for a missing type and a failed call.
discover_api() {
  local group=${STEP_RESOURCE#*.} version
  STEP_API=''
  if [ "$group" = "$STEP_RESOURCE" ]; then
    STEP_API=/api/v1
    return
  fi
  if ! retry_or_fail call_kubectl get --raw "$SERVER_PATH/apis/$group"; then
    return 0
  fi
  for version in $(versions_to_try <answer); do
    if retry_or_fail call_kubectl get --raw "$SERVER_PATH/apis/$group/$version" &&
      serves_step_type <answer; then
      check_version "$version"
      STEP_API=/apis/$group/$version
      return
    fi
  done
}

# Reads an APIGroup, and prints its versions: the step's own first, then in the server's order.
versions_to_try() {
  grep -oE '"version": *"[^"]*' | awk -F '"' -v own="$STEP_VERSION" '
    seen[$4]++ { next }
    $4 == own { print own }
    $4 != own { others = others $4 "\n" }
    END { printf "%s", others }'
}

# Reads an APIResourceList. A wrong plural would pass for a type that is not installed, and with a
# wrong scope the step would look in another place, so both fail the step.
serves_step_type() {
  local plural="\"name\":\"${STEP_RESOURCE%%.*}\"" kind="\"kind\":\"$STEP_KIND\""
  local scope="\"namespaced\":$STEP_IS_NAMESPACED"
  tr -d ' \n' | tr '{' '\n' | grep -v '"name":"[^"]*/' | grep -iF -e "$plural" -e "$kind" >served ||
    return 1
  if ! grep -F "$plural" served | grep -iF "$kind" | grep -qF "$scope"; then
    fail "$STEP_KIND is not served as $STEP_RESOURCE with namespaced: $STEP_IS_NAMESPACED; \
set resource or clusterScoped. Served: $(cat served)"
  fi
}

# Every version of a type has the same objects, with the same metadata. Other fields may differ.
check_version() {
  if [ "$1" != "${STEP_VERSION:-$1}" ] && depends_on_version; then
    fail "$STEP_RESOURCE is served as $1 and not as $STEP_VERSION, whose fields this step names"
  fi
}

depends_on_version() {
  lines "$STEP_WHERE" | grep '^--where ' | grep -qv '^--where metadata[.]' ||
    lines "$STEP_FIELD_SELECTOR" | tr , '\n' | grep -qvE '^(metadata[.]|$)' ||
    [ -n "$STEP_MERGE" ]
}

# Sets $STEP_API. A type that is not installed has no objects, so the step then has nothing to do.
# But every cluster has the built-in types: if one seems to be missing, the server is not ready.
find_step_type() {
  discover_api
  while [ -z "$STEP_API" ]; do
    case $STEP_PRESENCE in
      optional)
        echo "$STEP_RESOURCE is not installed"
        exit "$DONE"
        ;;
      unconfirmed) end_at_unconfirmed_type ;;
    esac
    wait_for_type
    discover_api
  done
  if [ "$STEP_PRESENCE" = unconfirmed ]; then
    STEP_PRESENCE=optional
  fi
}

# Nothing tells a misspelt type from one that is not installed.
end_at_unconfirmed_type() {
  local cause="$STEP_RESOURCE is not installed, or is misspelt. \
If the cluster need not serve it, give the step optional: true"
  if [ "$STEP_VERB" = require-absent ]; then
    note_error "$cause"
    exit "$REFUSED"
  fi
  leave_undone "$cause"
  exit "$LEFT_UNDONE"
}

wait_for_type() {
  if [ "$(seconds_left)" -le 0 ]; then
    fail "the API server does not serve $STEP_RESOURCE"
  fi
  log_once "will try again, since the API server does not find $STEP_RESOURCE"
  sleep 1
}
