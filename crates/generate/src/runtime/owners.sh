# --- Asking the release's owner: its HelmRelease, its Application, or what the config names

HELM_RELEASES=helmreleases.helm.toolkit.fluxcd.io
APPLICATIONS=applications.argoproj.io

# ask_owner: of the one object that the STEP_ variables name. Sets $OWNER to its title, and
# $OWNER_STATE to alive, deleted, orphaning, absent or unreadable.
ask_owner() {
  local status=0 url
  OWNER="$STEP_KIND $STEP_NAMES${STEP_NAMESPACE:+ in namespace $STEP_NAMESPACE}"
  OWNER_STATE=unreadable
  discover_api
  if [ -z "$STEP_API" ]; then
    return
  fi
  url="$STEP_API${STEP_NAMESPACE:+/namespaces/$STEP_NAMESPACE}/${STEP_RESOURCE%%.*}/$STEP_NAMES"
  get_object owner "$url" "$(deletion_columns)" || status=$?
  # A server that is still starting finds nothing either, but does not name the object.
  if [ "$status" = "$NOT_FOUND" ] && grep -qF "\"$STEP_NAMES\" not found" errors; then
    OWNER_STATE=absent
  elif [ "$status" != 0 ]; then
    return 0
  elif [ -z "$(terminating <owner)" ]; then
    OWNER_STATE=alive
  elif [ "$STEP_RESOURCE" = "$APPLICATIONS" ] && ! takes_its_resources <owner; then
    OWNER_STATE=orphaning
  else
    OWNER_STATE=deleted
    log_once "the owner, $OWNER, is being deleted"
  fi
}

deletion_columns() {
  column propagation .spec.uninstall.deletionPropagation
  list_column options .spec.syncPolicy.syncOptions .
  key_column approved annotations argocd.argoproj.io/deletion-approved
  list_column to-confirm .status.resources .requiresDeletionConfirmation
}

takes_its_resources() {
  matching -E ' finalizers=([^ ]*,)?resources-finalizer[.]argocd[.]argoproj[.]io' |
    grep -qvE ' options=([^ ]*,)?Delete=false(,| |$)'
}

# heed_owner REACH: asks the config's `owner`, if there is one. The steps get that reach unless the
# owner is being deleted. $OWNER_STATE is `silent` if there is no owner, or it does not exist.
heed_owner() {
  OWNER_STATE=silent
  if [ -z "$HAS_OWNER" ]; then
    return
  fi
  ask_owner
  case $APPLIER/$STEP_RESOURCE/$OWNER_STATE in
    # `heed_application` weighs this answer.
    argocd/"$APPLICATIONS"/*) return ;;
    # Flux and Argo CD keep their objects until the uninstall has ended, unlike other owners.
    */"$HELM_RELEASES"/* | */"$APPLICATIONS"/*) ;;
    */absent)
      lines "the owner, $OWNER, does not exist"
      OWNER_STATE=silent
      ;;
  esac
  heed_answer "$1" 'Mend the key owner, or set whenUnsure: run'
}

# heed_answer REACH ADVICE
heed_answer() {
  case $OWNER_STATE in
    alive)
      if [ "$(values_of propagation <owner)" = orphan ]; then
        # A step's delete would take dependants along, which Helm's would not.
        hold_back nothing "the owner, $OWNER, lives on, and has deletionPropagation: orphan"
      fi
      hold_back "$1" "the owner, $OWNER, exists and is not being deleted"
      ;;
    orphaning) hold_back "$1" "the owner, $OWNER, is deleted without its resources" ;;
    absent) unsure "$1" "the owner, $OWNER, does not exist in this cluster" "$2" ;;
    unreadable) unsure "$1" "the owner, $OWNER, cannot be read" "$2" ;;
    deleted)
      if [ "$APPLIER/$STEP_RESOURCE" = "flux/$HELM_RELEASES" ]; then
        remember HELM_RELEASE_DELETED "$(values_of deleted <owner)"
      fi
      ;;
  esac
}

# Flux labels a release's ordinary objects and, by default, its hooks. After an early failure, or an
# upgrade by hand, only the name under which Flux writes may show it.
find_helm_release() {
  local labelled
  cat "$HOME/job" "$HOME/sample" >signs
  if [ ! -s "$HOME/sample" ]; then
    marker install-begun >>signs
  fi
  labelled=$(matching ' flux-name=[^ ]' <signs | head -n 1)
  remember APPLIER helm
  if [ -n "$labelled" ]; then
    remember APPLIER flux
    remember HELM_RELEASE \
      "$(lines "$labelled" | values_of flux-namespace)/$(lines "$labelled" | values_of flux-name)"
  elif grep -qE ' managers=([^ ]*,)?helm-controller[, ]' signs; then
    remember APPLIER flux
  fi
}

heed_helm_release() {
  local namespace=${HELM_RELEASE%/*} advice='whenUnsure: run if no Flux in this cluster owns it'
  if [ -z "$HELM_RELEASE" ]; then
    if [ "$APPLIER" = flux ]; then
      unsure release 'Flux has written to the release, but no label names its HelmRelease' \
        "Let Flux finish an upgrade first, or set $advice"
    fi
    return
  fi
  read_step_options --kind HelmRelease --resource "$HELM_RELEASES" \
    --namespace "$namespace" --names "${HELM_RELEASE#*/}"
  if [ -n "$ASKS_FLUX" ] && [ "$namespace" = "$OWNER_NAMESPACE" ] && [ "$OTHER_JOB" != pre-delete ]; then
    ask_owner
    advice="Set $advice"
  else
    OWNER="HelmRelease $STEP_NAMES in namespace $namespace"
    OWNER_STATE=unreadable
    advice="Let Flux install it with ownerNamespace: $namespace, or set $advice"
  fi
  heed_answer release "$advice"
}

# heed_application NAME: outside Argo CD's own namespace, the name is NAMESPACE_NAME.
heed_application() {
  local namespace=$OWNER_NAMESPACE
  case $1 in
    *_*) namespace=${1%%_*} ;;
  esac
  if [ "$STEP_RESOURCE" != "$APPLICATIONS" ]; then
    OWNER_STATE=unreadable
    if [ -n "$ASKS_ARGOCD" ] && [ "$namespace" = "$OWNER_NAMESPACE" ]; then
      read_step_options --kind Application --resource "$APPLICATIONS" \
        --namespace "$namespace" --names "${1#*_}"
      ask_owner
    fi
  fi
  await_confirmation
  # If Argo CD has gone on without this Job, a cascade may have ended, and taken its finalizer along.
  if [ "$OWNER_STATE" = deleted ] || { ! is_awaiting_pre_delete && has_release_gone; }; then
    return
  elif [ "$OWNER_STATE" = orphaning ]; then
    removes_nothing "the Application $1 is deleted without its resources"
  else
    unsure nothing "the Job cannot see whether the Application $1 is deleted with its resources" \
      "Set ownerNamespace to the Application's namespace, or whenUnsure: run for another cluster"
  fi
}

# Under Delete=confirm, Argo CD runs the pre-delete hooks before anyone has agreed.
await_confirmation() {
  while [ "$OWNER_STATE" = deleted ] && grep -q ' approved= to-confirm=true' owner; do
    if [ "$(seconds_left)" -le 0 ]; then
      fail "nobody has confirmed the deletion of the $OWNER"
    fi
    log_once 'waiting until the deletion is confirmed'
    sleep 2
    ask_owner
  done
}

is_awaiting_pre_delete() {
  [ "$OWNER_STATE" = orphaning ] &&
    [ -n "$(with_finalizer pre-delete-finalizer.argocd.argoproj.io <owner)" ]
}

has_release_gone() {
  read_markers && ! has_marker live
}
