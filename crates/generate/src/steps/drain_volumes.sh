# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Emptying a cluster of volumes. A PersistentVolume is never deleted here: that can leak its disk.

# Creates a webhook that nothing answers, and waits until the API server heeds it.
block_new_volumes() {
  [ -z "$dry_run" ] || return 0
  cat >block.yaml <<'EOF'
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: krm-teardown-drain-volumes}
webhooks:
- name: drain-volumes.krm-teardown.dev
  clientConfig: {service: {namespace: kube-system, name: krm-teardown-no-such-service}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [persistentvolumeclaims, persistentvolumes]}]
  failurePolicy: Fail
  sideEffects: None
  timeoutSeconds: 1
  admissionReviewVersions: [v1]
EOF
  cat >probe.yaml <<'EOF'
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {generateName: probe-, namespace: kube-system}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
EOF
  trap 'end_drain $?' EXIT
  ask apply --server-side --force-conflicts --validate=false -f block.yaml
  while kube 5 15 create --dry-run=server --validate=false -f probe.yaml || ! grep -q drain-volumes.krm-teardown.dev errors; do
    [ "$(seconds_left)" -gt 0 ] || fail "the block on new claims did not take effect; a trial claim gave: $answer$(cat errors)"
    sleep 1
  done
}

drain_volumes() {
  kind=PersistentVolumeClaim action=delete
  repeat find_storage delete_claims_and_their_pods
  if [ -n "$dry_run" ]; then
    lines "$rows" "$awaited" >going
    would keep "$(lines "$claims" "$volumes" | cut -f 1 | grep -vxFf going)"
    with_their_pods "$rows" would delete
  else
    report 'keeping, as it or its volume is marked to be kept' "$claims"
    report 'not removed, as it is kept, retained or not dynamic' "$volumes"
  fi
}

# Sets $rows to the claims that must go, and $awaited to the volumes that their provisioner must remove.
find_storage() {
  list_flags=--all-namespaces extra=''
  list persistentvolumeclaims '' '' ''
  claims=$found
  extra='policy={.spec.persistentVolumeReclaimPolicy} phase={.status.phase} {.spec.claimRef.namespace}/{.spec.claimRef.name} '
  list persistentvolumes '' '' ''
  volumes=$found
  # A volume that has been released still names its claim, and a new claim may have that name.
  released=' phase=(Released|Failed) '
  lines "$(lines "$claims" | to_be_kept | cut -d ' ' -f 3)" \
    "$(lines "$volumes" | to_be_kept | cut -f 1 | grep -vE "$released" | cut -d ' ' -f 8)" | sed 's/.*/ & /' >spared
  rows=$(lines "$claims" | cut -f 1 | grep -vFf spared)
  dynamic=$(lines "$volumes" | grep -F '"pv.kubernetes.io/provisioned-by":' | to_be_kept -v | cut -f 1 | grep ' policy=Delete ')
  awaited=$(lines "$dynamic" | grep -E "$released"; lines "$dynamic" | grep -vE "$released" | grep -vFf spared)
}

# A pod goes only once a claim of its is being deleted.
delete_claims_and_their_pods() {
  delete_rows
  with_their_pods "$(lines "$rows" | being_deleted)" delete_rows
}

# with_their_pods CLAIMS COMMAND...: gives it the pods that use those claims. Pods are many, so a namespace at a time.
with_their_pods() {
  lines "$1" | cut -d ' ' -f 3 >leaving; shift
  list_flags='' extra='{.spec.volumes[*].persistentVolumeClaim} {.spec.volumes[?(@.ephemeral)].name}'
  places=$(cut -d / -f 1 leaving | sort -u)
  for namespace in $places; do
    list pods '' '' ''
    "$@" "$(lines "$found" | to_be_kept -v | cut -f 1 | users_of_leaving_claims)"
    [ "$(seconds_left)" -gt 0 ] || break
  done
  namespace=''
}

# An ephemeral volume's claim is named POD-VOLUME, and goes with its pod. So a pod stays if such a claim is spared.
users_of_leaving_claims() {
  awk -v place="$namespace" '
    FILENAME == "leaving" { leaving[$1] = 1; next }
    FILENAME == "spared" { spared[$1] = 1; next }
    {
      uses = 0
      for (i = 6; i <= NF; i++) {
        is_ephemeral = split($i, words, "\"") == 1
        claim = is_ephemeral ? $3 "-" $i : place "/" words[4]
        if (is_ephemeral && (claim in spared)) next
        if (claim in leaving) uses = 1
      }
      if (uses) print
    }' leaving spared -
}

# end_drain STATUS: the block stays after a success, since a disk made before the cluster is destroyed would leak.
end_drain() {
  namespace=''
  for place in $(lines "$rows" | cut -d ' ' -f 3 | cut -d / -f 1 | sort -u); do
    lines "$rows" | grep -F " $place/" | names_of |
      xargs -r -s 2000 echo "  To finish by hand: kubectl$remote -n $place delete persistentvolumeclaims"
  done
  [ -z "$rows$awaited" ] || lines '  A claim stays while a pod uses it. A pod that is kept, or whose ephemeral claim is, was left running.' \
    "  Delete the pods that use a claim, and leave the volumes to the provisioner: kubectl$remote get persistentvolumes"
  [ "$1" != 0 ] || return 0
  for _ in 1 2 3; do
    kube 4 4 delete validatingwebhookconfigurations krm-teardown-drain-volumes --ignore-not-found --wait=false && return
    sleep 1
  done
  echo "  To lift the block by hand: kubectl$remote delete validatingwebhookconfigurations krm-teardown-drain-volumes"
}
