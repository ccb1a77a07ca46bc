# --- Checking a step's paths against the cluster's schema
#
# A misspelt path in --where would match nothing, and the API server ignores one in a patch.

# Before the first step. A check that gets no answer is left to the step itself, and so is one in
# another cluster, which may be allowed to be unreachable.
check_paths_early() {
  if [ -n "$STEP_CLUSTER" ] || [ -z "$(paths_of_step)" ] || ! is_step_in_reach; then
    return
  fi
  STEP_END=$(($(now) + 10))
  in_subshell discover_and_check_paths >early-log
  if [ "$OUTCOME" = "$REFUSED" ]; then
    cat early-log
    stop_job
  fi
  : >causes
}

discover_and_check_paths() {
  discover_api
  if [ -n "$STEP_API" ]; then
    check_paths
  fi
}

# Every object has labels and annotations, with any keys.
where_paths() {
  lines "$STEP_WHERE" | sed -n 's/^--where \([^=]*\)=.*/\1/p' |
    matching -vE '^metadata[.](labels|annotations)[.]'
}

paths_of_step() {
  { where_paths && lines $STEP_MERGE_PATHS; } | matching . | paste -sd ' ' -
}

check_paths() {
  local paths check
  paths=$(paths_of_step)
  check="$STEP_CLUSTER $STEP_API $STEP_RESOURCE $STEP_VERB $paths"
  if [ -z "$paths" ] || grep -qsxF -e "$check" "$HOME/checked"; then
    return
  fi
  if lines $STEP_MERGE_PATHS | grep -qE '^status([.]|$)' &&
    retry_or_fail call_kubectl get --raw "$SERVER_PATH$STEP_API" &&
    grep -qF "\"${STEP_RESOURCE%%.*}/status\"" answer; then
    note_error "the API server ignores a patch of the status of a $STEP_KIND. Mend the config"
    exit "$REFUSED"
  fi
  echo no-schema >page-rows
  if retry_or_fail call_kubectl get --raw "$SERVER_PATH/openapi/v3$STEP_API"; then
    mv answer pages
    missing_paths_template | as_go_template >template
    render_pages
  fi
  if grep -qx no-schema page-rows; then
    lines "warning: the cluster has no schema of $STEP_KIND, so nothing has checked: $paths"
    return
  elif [ -s page-rows ]; then
    note_error "a $STEP_KIND has no field $(paste -sd ' ' page-rows). Mend the config"
    exit "$REFUSED"
  fi
  lines "$check" >>"$HOME/checked"
}

# For an OpenAPI document.
missing_paths_template() {
  local path
  lines '$schemas := (index .pages 0).components.schemas' '$root := ""' 'range $schema := $schemas'
  lines 'range index $schema "x-kubernetes-group-version-kind"'
  lines "if and (eq .kind \"$STEP_KIND\") (eq .version \"${STEP_API##*/}\")"
  lines '$root = $schema' end end end 'if not $root' 'println "no-schema"' end
  for path in $(where_paths); do
    look_up_in_schema "$path"
    lines 'if and $node (eq (print $node.type) "object" "array")'
    lines "println \`$path (with a single value)\`" end
  done
  for path in $STEP_MERGE_PATHS; do
    look_up_in_schema "$path"
  done
}

# look_up_in_schema PATH: prints the path if it is missing. Sets $node, to "" if any key would do.
look_up_in_schema() {
  local key
  lines '$node := $root'
  for key in $(keys_of_path "$1"); do
    lines "\$key := \"$key\"" "\$isIndex := $(lines "$key" | sed 's/^[0-9]*$/true/; t; s/.*/false/')"
    cat <<'EOF'
      if $node
        $isOpen := index $node "x-kubernetes-preserve-unknown-fields"
        $isObject := eq (or $node.type "object") "object"
        if and $node.properties (index $node.properties $key)
          $node = index $node.properties $key
        else if and $node.items $isIndex
          $node = $node.items
        else if eq (printf "%T" $node.additionalProperties) "map[string]interface {}"
          $node = $node.additionalProperties
        else if and $isObject (or $isOpen $node.additionalProperties (not $node.properties))
          $node = ""
        else
          $node = ""
EOF
    lines "println \`$1\`" end end
    cat <<'EOF'
      if $node
        range $node.allOf
          if index . "$ref"
            $node = .
          end
        end
        with index $node "$ref"
          $node = index $schemas (slice . (len "#/components/schemas/"))
        end
      end
EOF
  done
}
