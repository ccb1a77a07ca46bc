# --- The log

# Logs an error, and keeps it for the Job's Event.
note_error() {
  lines "error: $1"
  lines "$1" >>"$HOME/causes"
}

# leave_undone CAUSE: the step goes on, but the Job will not say "complete".
leave_undone() {
  log_once "warning: $1"
  grep -qxF -e "$1" "$HOME/causes" || lines "$1" >>"$HOME/causes"
  touch left-undone
}

fail() {
  note_error "$1"
  if [ -s change-error ]; then
    cat change-error
  fi
  log_what_remains
  exit "$FAILED"
}

# Logs a line, unless this step has logged it before.
log_once() {
  if ! grep -qxF -e "$1" logged; then
    lines "$1" | tee -a logged
  fi
}

# log_objects WORDS FILE: names the first ten.
log_objects() {
  if [ -s "$2" ]; then
    log_once "$1: $(head -n 10 "$2" | cut -d ' ' -f 1,2 | paste -sd , -) ($(wc -l <"$2") in all)"
  fi
}

# log_dry_run VERB FILE [ENDING]: names every object.
log_dry_run() {
  cut -d ' ' -f 1,2 "$2" | sed "s/^/would $1: /; s/\$/${3-}/"
}

# Logs what remained at the last listing, and commands that finish the step. They name each object,
# so they take nothing that the step would spare.
log_what_remains() {
  local kubectl kind path deleted finalizers
  kubectl=$(kubectl_by_hand)
  # The eleventh object only shows that there are more.
  cat to-change awaited | head -n 11 | while read -r kind path _ _ deleted finalizers _; do
    lines "  remains: $kind $path $deleted finalizers=$(as_json_list "${finalizers#*=}")"
  done | sed '11s/.*/  and more/'
  cat to-change awaited | head -n 3 | cut -d ' ' -f 1,2 | sed 's/.*/(remains: &)/' >>"$HOME/causes"
  if [ -s in-use ] && [ -s uses ]; then
    head -n 10 uses | sed 's/^/  untouched, as in use: /'
    head -n 3 uses | sed 's/.*/(&)/' >>"$HOME/causes"
    echo '  Delete what uses a claim, such as a finished pod, or give the step includeInUse: true'
    log_commands 'Once nothing uses them' "$kubectl" delete <in-use
  fi
  if [ "$STEP_RESOURCE" = "$HELM_RELEASES" ]; then
    log_stuck_helm_releases
  fi
  if [ -s awaited ]; then
    echo "  To see which pod or controller holds an object: $kubectl describe KIND NAME"
  fi
  if [ -z "${STEP_BY_HAND-}" ]; then
    return
  fi
  if ! has_work_left; then
    log_list_command "$kubectl"
  fi
  log_commands 'To finish by hand' "$kubectl" "$STEP_BY_HAND" <to-change
  terminating <to-change | with_finalizers | matching -v 'kubernetes.io/[a-z]*-protection' |
    head -n 10 |
    log_commands 'If nothing will clear the finalizers' "$kubectl" \
      "patch --type=merge -p '{\"metadata\":{\"finalizers\":null}}'"
}

kubectl_by_hand() {
  echo "kubectl${STEP_CLUSTER:+ --kubeconfig FILE_FROM_SECRET_${STEP_CLUSTER%/*}}"
}

log_list_command() {
  local place="-n $STEP_NAMESPACE"
  if [ -z "$STEP_NAMESPACE" ]; then
    place=--all-namespaces
  fi
  if [ -n "$STEP_SELECTOR" ]; then
    place="$place -l '$STEP_SELECTOR'"
  fi
  echo "  To see what may be left: $1 get $STEP_RESOURCE $place"
}

# log_commands WORDS KUBECTL ARGUMENTS: reads rows, and prints commands that act on those objects.
log_commands() {
  local words=$1 kubectl=$2 arguments=$3 namespace names row
  local plain='^[^ ]* [^ /]*/[[:alnum:]][-[:alnum:]_.:@]* ' resource=$STEP_RESOURCE
  if [ -n "$STEP_MERGE" ] && [ -n "$STEP_VERSION" ]; then
    resource=${resource%%.*}.$STEP_VERSION.${resource#*.}
  fi
  cat >remaining
  matching "$plain" <remaining >plain-names
  namespaces_of <plain-names | while read -r namespace; do
    matching "^[^ ]* $namespace/" <plain-names | names_of | xargs -s 2000 | while read -r names; do
      lines "  $words: $kubectl${namespace:+ -n $namespace} $arguments $resource $names"
    done
  done
  # A name that is not one plain word cannot stand on a command line.
  matching -v "$plain" <remaining | head -n 10 | while read -r row; do
    row=$(lines "$row" | as_manifests | sed "s/.*/'&'/" | paste -sd ' ' -)
    lines "  $words: printf '%s\\n' $row | $kubectl $arguments -f -"
  done
}
