# shellcheck shell=sh disable=SC2034,SC2154
# What `flux uninstall` does, with waits.

# delete_flux KIND TYPE NAMESPACE [CASCADE]
delete_flux() {
  select_type "$1" "$2" "$3"
  select_labels app.kubernetes.io/part-of=flux
  cascade=${4:-background}
  delete_and_wait
}

# With its controllers gone, nothing else would clear the finalizers of Flux's objects.
delete_flux_definitions() {
  select_type CustomResourceDefinition customresourcedefinitions.apiextensions.k8s.io ''
  select_labels app.kubernetes.io/part-of=flux
  definitions=$(fetch "$type" "$selector" '') || abort
  for definition in $(lines "$definitions" | names_of); do
    found=$(fetch_everywhere "$definition" '') || abort
    inside=$(lines "$found" | kept) || abort 'awk failed'
    spare_holder "$definition" "$inside"
    lines "$found" | awk -F '\t' '$3 != ""' | batches_by_namespace |
      patch_batches "$definition" -p '{"metadata":{"finalizers":null}}' || abort
  done
  delete_and_wait
}

# spare_holder NAME ROWS: spares a definition or a namespace that would take these kept objects with it.
spare_holder() {
  [ -n "$2" ] || return 0
  echo "keeping $kind $1: it holds objects annotated helm.sh/resource-policy: keep: $(lines "$2" | cut -f 1 | xargs)"
  spare "$1"
}

# find_kept_in NAMESPACE: sets $kept_inside. It comes first, while every type that is listed is also served.
find_kept_in() {
  types=$(kube api-resources --namespaced --verbs=list,delete -o name) ||
    abort "cannot tell whether namespace $1 holds kept objects; keepNamespace does without that"
  found=$(kube get "$(lines "$types" | xargs | tr ' ' ,)" --namespace="$1" \
    -o "jsonpath={range .items[*]}{.kind}/$(row_format){end}") || abort
  kept_inside=$(lines "$found" | kept) || abort 'awk failed'
}

# purge_flux NAMESPACE
purge_flux() {
  # In the foreground, so that no controller is left to put a finalizer back.
  delete_flux Deployment deployments.apps "$1" foreground || return
  delete_flux Service services "$1" || return
  delete_flux NetworkPolicy networkpolicies.networking.k8s.io "$1" || return
  delete_flux ServiceAccount serviceaccounts "$1" || return
  delete_flux ClusterRole clusterroles.rbac.authorization.k8s.io '' || return
  delete_flux ClusterRoleBinding clusterrolebindings.rbac.authorization.k8s.io '' || return
  delete_flux_definitions
}

delete_namespace() {
  select_type Namespace namespaces ''
  select_found "$1"
  spare_holder "$1" "$kept_inside"
  delete_and_wait
}
