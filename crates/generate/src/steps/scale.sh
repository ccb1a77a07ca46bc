# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Scaling workloads.

# scale_objects REPLICAS FIND: the answer to each patch tells which pods are that workload's.
scale_objects() {
  patch="{\"spec\":{\"replicas\":$1}}" patch_flags='--subresource=scale --type=merge --field-manager=krm-teardown'
  printed='jsonpath={.metadata.uid} {.metadata.namespace} {.metadata.name} {.status.selector}{"\n"}'
  patched='' patching=$(printf "patch %s -p '%s'" "$patch_flags" "$patch")
  action=$patching
  repeat "$2" patch_rows
}

# Once all are scaled, awaits the pods of each workload that has too many. Its status omits those that are terminating.
find_surplus() {
  find_unpatched
  action=$patching
  [ -z "$rows" ] || return 0
  : >surplus
  lines "$patched" | note_surplus_pods || exit
  awaited=$(cat surplus) answer=''
  [ -z "$awaited" ] || action=await
}

## A Deployment's pods belong to ReplicaSets, each named after it and the pods' hash.
note_surplus_pods() {
  list_flags='' extra='{.metadata.ownerReferences[0].name} {.metadata.labels.pod-template-hash}'
  while read -r _ _namespace workload selector; do
    [ -n "$selector" ] || { [ -z "$workload" ] || touch unawaited; continue; }
    #if in_all_namespaces
    [ -z "${all_namespaces-}" ] || namespace=$_namespace
    #end
    list pods "$selector,!krm-teardown.dev/hook" 'status.phase!=Succeeded,status.phase!=Failed' '' </dev/null
    lines "$found" | cut -f 1 | awk -v owner="$workload" -v are="$pods_are" -v most="$most_pods" '
      NF && (are == "selected" || $6 == owner || $6 == owner "-" $7) { pods = pods $0 "\n"; count++ }
      END { if (count > most) printf "%s", pods }' >>surplus
  done
}
