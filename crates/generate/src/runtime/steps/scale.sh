# --- The verb scale

scale_selected() {
  SCALE="{\"spec\":{\"replicas\":$STEP_REPLICAS}}"
  select_objects
  : >patched
  work_in_rounds find=find_to_scale change=scale_found action=patch \
    by_hand="patch --subresource=scale --type=merge --field-manager=krm-teardown -p '$SCALE'"
}

# The answer to each patch has the selector of that workload's pods.
scale_found() {
  change_objects to-change patch --subresource=scale --type=merge --field-manager=krm-teardown \
    -p "$SCALE" \
    -o 'jsonpath={.metadata.uid} {.metadata.namespace}/{.metadata.name} {.status.selector}{"\n"}'
  cat answer >>patched
}

# Once all workloads are scaled, awaits the pods of each that has too many. Its status would not do:
# that leaves out the pods that are terminating.
find_to_scale() {
  local workload selector
  find_unpatched
  : >awaited
  if [ -s to-change ]; then
    return
  fi
  while read -r _ workload selector <&3; do
    if [ -n "$STEP_WAITS" ] && [ -n "$selector" ] && [ -n "${workload%/*}" ]; then
      await_surplus_pods "$workload" "$selector"
    else
      touch not-awaited
    fi
  done 3<patched
}

# await_surplus_pods NAMESPACE/NAME SELECTOR
await_surplus_pods() {
  local columns
  columns=$(
    list_column owners .metadata.ownerReferences .name
    key_column hash labels pod-template-hash
  )
  list_objects into=pods resource=pods namespace="${1%/*}" selector="$2,!krm-teardown.dev/hook" \
    fields='status.phase!=Succeeded,status.phase!=Failed' columns="$columns"
  case $STEP_RESOURCE in
    *.apps | replicationcontrollers) filter_file pods pods_owned_by "${1#*/}" ;;
  esac
  if [ "$(wc -l <pods)" -gt "$STEP_REPLICAS" ]; then
    cat pods >>awaited
  fi
}

# A Deployment's pods belong to ReplicaSets, each named after the Deployment and the pods' hash.
pods_owned_by() {
  awk -v workload="$1" "$AWK_COLUMN"'{
    owners = "," column("owners") ","
    replica_set = workload "-" column("hash")
    if (index(owners, "," workload ",") || index(owners, "," replica_set ",")) {
      print
    }
  }'
}
