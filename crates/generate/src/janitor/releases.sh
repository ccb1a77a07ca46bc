# --- Listing Helm's releases and Flux's HelmReleases, as rows

FLUX_GROUP=helm.toolkit.fluxcd.io

# The labels, or annotations, that say when a release expires.
EXPIRY_KEYS='"janitor/ttl" "janitor/expires"'

# list_revisions namespace=NAMESPACE [release=NAME] [except_status=STATUS] [call_with=COMMAND]
# Prints a row for each of Helm's Secrets. By default, those of superseded revisions are left out.
list_revisions() {
  local release='' except_status=superseded call_with=persist_read
  local "$@"
  # The page size that suits these Secrets, which each hold a whole chart, suits no other list.
  local PAGE_OBJECTS=$PAGE_OBJECTS
  list_objects into=rows resource=secrets namespace="$namespace" call_with="$call_with" \
    selector="owner=helm${except_status:+,status!=$except_status}${release:+,name=$release}" \
    columns="$(revision_columns)" || return
  cat rows
}

revision_columns() {
  column created .metadata.creationTimestamp
  list_column changed .metadata.managedFields .time
  mark_columns labels "$EXPIRY_KEYS"
  lines 'range $key, $value := .metadata.labels' 'printf "\tlabel:%s=%+q" $key (print $value)' end
}

# Sets $FLUX_API to the path of the HelmReleases' API, or to nothing if Flux is not installed.
discover_flux() {
  local status STEP_VERSION=''
  FLUX_API=''
  # If Flux were wrongly taken for absent, its releases would be uninstalled behind its back. So
  # that answer has to come twice.
  for _ in first second; do
    status=0
    persist_read call_kubectl get --raw "/apis/$FLUX_GROUP" || status=$?
    if [ "$status" = 0 ]; then
      FLUX_API=/apis/$FLUX_GROUP/$(versions_to_try <answer | head -n 1)
      return
    elif [ "$status" != "$NOT_FOUND" ]; then
      end_sweep "cannot tell whether Flux is installed: $(faults)"
    fi
    sleep 1
  done
}

# list_helm_releases NAMESPACE: prints a row for each, and nothing if the listing fails.
list_helm_releases() {
  local PAGE_OBJECTS=$PAGE_OBJECTS
  if [ -z "$FLUX_API" ]; then
    return 0
  fi
  list_objects into=rows api="$FLUX_API" resource=helmreleases namespace="$1" call_with=persist_read \
    columns="$(owner_columns)" || return
  cat rows
}

owner_columns() {
  column suspend .spec.suspend
  column kubeConfig .spec.kubeConfig
  column releaseName .spec.releaseName
  column targetNamespace .spec.targetNamespace
  column storageNamespace .spec.storageNamespace
  column storedIn .status.storageNamespace
  list_column history .status.history .name
  mark_columns annotations "$EXPIRY_KEYS"
}
