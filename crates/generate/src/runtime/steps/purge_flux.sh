# --- The verb purge-flux: what `flux uninstall` does to another cluster, with waits

purge_flux() {
  local flux=$STEP_NAMES rbac=rbac.authorization.k8s.io
  refuse_own_cluster
  STEP_NAMES=''
  STEP_SELECTOR=app.kubernetes.io/part-of=flux
  refuse_if_flux_would_run_on "$flux"
  select_type Deployment deployments.apps "$flux"
  work_in_rounds find=find_selected change=delete_after_pods action=delete \
    by_hand='delete --cascade=foreground'
  purge_type Service services "$flux"
  purge_type NetworkPolicy networkpolicies.networking.k8s.io "$flux"
  purge_type ServiceAccount serviceaccounts "$flux"
  purge_type ClusterRole "clusterroles.$rbac" ''
  purge_type ClusterRoleBinding "clusterrolebindings.$rbac" ''
  purge_definitions
  if [ -z "$STEP_KEEPS_NAMESPACE" ]; then
    purge_namespace "$flux"
  fi
}

# refuse_if_flux_would_run_on NAMESPACE: it would prune its workloads as its CRDs go.
refuse_if_flux_would_run_on() {
  list_objects into=controllers api=/apis/apps/v1 resource=deployments selector="$STEP_SELECTOR" \
    call_with=retry_until_served
  matching -v "^Deployment $1/" <controllers >elsewhere
  if [ -s elsewhere ]; then
    fail "Flux runs in namespace $(namespaces_of <elsewhere | paste -sd , -), and the step's is $1"
  fi
  spared_as_kept <controllers >kept-controllers
  if [ -s kept-controllers ]; then
    fail "Flux would run on, since these are kept: $(names_of <kept-controllers | paste -sd , -)"
  fi
}

# select_type KIND RESOURCE NAMESPACE
select_type() {
  STEP_KIND=$1
  STEP_RESOURCE=$2
  STEP_NAMESPACE=$3
  STEP_IS_NAMESPACED=true
  if [ -z "$STEP_NAMESPACE" ]; then
    STEP_IS_NAMESPACED=false
  fi
  select_objects
}

purge_type() {
  select_type "$@"
  work_in_rounds find=find_selected change=delete_found action=delete by_hand=delete
}

# A Deployment must outlast its pods, so that no controller is left to put a finalizer back.
delete_after_pods() {
  delete_objects to-change foreground
}

purge_definitions() {
  select_type CustomResourceDefinition "$CRDS" ''
  : >cleared
  work_in_rounds find=find_definitions change=clear_and_delete action=delete by_hand=delete
}

# Spares a CRD that would take kept objects along. One whose objects cannot be listed waits for the
# next round.
find_definitions() {
  local name
  find_selected
  mv to-change deletable
  : >to-change
  : >awaited
  : >finalized
  for name in $(names_of <selected); do
    only_names "$name" <deletable >definition
    if [ "$(seconds_left)" -gt -5 ] && list_instances "$name" try_once; then
      with_finalizers <instances >>finalized
      delete_unless_holding_kept definition instances
    else
      tail -n 1 errors >change-error
      cat definition >>awaited
    fi
  done
  if [ ! -s cleared ]; then
    cat finalized >>awaited
  fi
}

# With Flux's controllers gone, nothing else would clear the finalizers of its objects.
clear_and_delete() {
  set_finalizers finalized null
  if [ "$(wc -l <answer)" -ge "$(wc -l <finalized)" ]; then
    echo yes >cleared
  fi
  delete_found
}

# delete_unless_holding_kept HOLDER CONTENTS: two files of rows. The holder is a CRD or a Namespace.
delete_unless_holding_kept() {
  spared_as_kept <"$2" >kept-inside
  if [ -s "$1" ] && [ -s kept-inside ]; then
    cp "$1" sparing
    spare kept 'keeping, as other objects would go with it'
    log_objects "keeping $STEP_KIND $(names_of <"$1"), which holds objects marked to be kept" \
      kept-inside
  else
    cat "$1" >>to-change
  fi
}

purge_namespace() {
  STEP_NAMES=$1
  STEP_SELECTOR=''
  select_type Namespace namespaces ''
  work_in_rounds find=find_namespace change=delete_found action=delete by_hand=delete
}

find_namespace() {
  local resource api_version
  find_selected
  if [ -z "$(not_terminating <to-change)" ]; then
    return
  fi
  mv to-change namespace
  : >to-change
  : >contents
  log_once "looking for kept objects in namespace $STEP_NAMES; keepNamespace does without that"
  retry_or_fail call_kubectl api-resources --namespaced --verbs=list,delete --no-headers
  awk '$1 != "events" { print $1, $(NF - 2) }' answer >types
  while read -r resource api_version <&3; do
    # This fails only for a type that has just gone with its CRD.
    if list_objects into=inside api="$(api_path "$api_version")" resource="$resource" \
      namespace="$STEP_NAMES" selector='!krm-teardown.dev/marker,!krm-teardown.dev/hook'; then
      marked_kept <inside >>contents
    fi
  done 3<types
  delete_unless_holding_kept namespace contents
}
