# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Emptying a cluster of volumes. A PersistentVolume is never deleted here: that can leak its disk.

# Creates a webhook that nothing answers, and waits until the API server heeds it.
block_new_volumes() {
  trap lift_block EXIT
  kube apply --server-side --force-conflicts -f - <<'EOF' || abort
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
  until answer=$(probe_block 2>&1); lines "$answer" | grep -q drain-volumes.krm-teardown.dev; do
    pause || abort "the block on new claims did not take effect; a trial claim gave: $answer"
  done
}

probe_block() {
  kube create --dry-run=server --validate=false -f - <<'EOF'
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {generateName: probe-, namespace: kube-system}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
EOF
}

# The cluster is about to be destroyed, and a disk made before that would leak.
keep_block() {
  trap - EXIT
}

# It gets time of its own, since the failure may be that the Job's is up.
lift_block() {
  job_end=$((job_end + 10))
  kube delete validatingwebhookconfigurations krm-teardown-drain-volumes --ignore-not-found --wait=false ||
    echo "  To lift the block by hand: $by_hand delete validatingwebhookconfigurations krm-teardown-drain-volumes" >&2
}

# Sets $doomed to the claims that must go, and $awaited to the volumes that their provisioner must remove.
find_storage() {
  all_claims=$(fetch_everywhere persistentvolumeclaims '') || abort
  all_volumes=$(fetch_everywhere persistentvolumes \
    '{.spec.persistentVolumeReclaimPolicy} {.spec.claimRef.namespace}/{.spec.claimRef.name} {.status.phase}') || abort
  kept_claims=$(lines "$all_claims" | kept) || abort 'awk failed'
  kept_volumes=$(lines "$all_volumes" | kept) || abort 'awk failed'
  # A volume that has been released still names its claim, and a new claim may have that name.
  spared=$(lines "$kept_claims" "$kept_volumes" | awk -F '\t' '
    NF && $4 == "" { print $1 }
    split($4, volume, " ") && volume[3] !~ /Released|Failed/ { print volume[2] }') || abort 'awk failed'
  doomed=$(without "$spared" "$all_claims") || abort 'awk failed'
  awaited=$(lines "$spared" "$(lines "$kept_volumes" | cut -f 1)" "$all_volumes" | awk -F '\t' '
    NF < 2 { spared[$0] = 1; next }
    { split($4, volume, " ") }
    ($1 in spared) || ((volume[2] in spared) && volume[3] !~ /Released|Failed/) { next }
    volume[1] == "Delete" && index($5, "\"pv.kubernetes.io/provisioned-by\":")') || abort 'awk failed'
}

# Prints the rows of the pods that use a doomed claim. An ephemeral volume's claim is named POD-VOLUME.
find_pods() {
  pods=$(fetch_everywhere pods '{.spec.volumes[*].persistentVolumeClaim.claimName},{.spec.volumes[?(@.ephemeral)].name}') ||
    return
  kept_pods=$(lines "$pods" | kept) || return
  pods=$(without "$(lines "$kept_pods" | cut -f 1)" "$pods") || return
  lines "$(lines "$doomed" | cut -f 1)" "$(lines "$spared" | sed 's/^/!/')" "$pods" | awk -F '\t' '
    NF < 2 { listed[$0] = 1; next }
    {
      split($1, pod, "/"); split($4, volumes, ","); uses = 0
      for (i = split(volumes[1], name, " "); i > 0; i--) if ((pod[1] "/" name[i]) in listed) uses = 1
      for (i = split(volumes[2], name, " "); i > 0; i--) {
        if (($1 "-" name[i]) in listed) uses = 1
        if (("!" $1 "-" name[i]) in listed) next
      }
      if (uses) print
    }'
}

# delete_everywhere TYPE ROWS
delete_everywhere() {
  lines "$2" | awk -F '\t' '$2 == ""' | batches_by_namespace | while read -r batch; do
    kube delete "$1" $batch --ignore-not-found --wait=false || exit
  done || { describe_storage >&2; abort; }
}

describe_storage() {
  lines "$doomed" | awk -F '\t' 'NF { print "  PersistentVolumeClaim " $1 " remains; finalizers: " $3 }'
  lines "$awaited" | awk -F '\t' 'NF { print "  PersistentVolume " substr($1, 2) " remains; finalizers: " $3 }'
  lines "$doomed" | batches_by_namespace | sed "s|^|  To finish by hand: $by_hand delete persistentvolumeclaims |"
  echo '  A claim stays while a pod uses it. A pod that is annotated keep, or whose ephemeral claim is, was left running.'
  echo "  Delete the pods that use a claim, and leave the volumes to the provisioner: $by_hand get persistentvolumes"
}

drain_volumes() {
  block_new_volumes
  find_storage
  while [ -n "$doomed$awaited" ]; do
    users=$(find_pods) || abort
    delete_everywhere persistentvolumeclaims "$doomed"
    delete_everywhere pods "$users"
    find_storage
    if [ -n "$doomed$awaited" ] && ! pause; then
      describe_storage >&2
      return 1
    fi
  done
  lines "$all_claims" | awk -F '\t' 'NF { print "keeping PersistentVolumeClaim " $1 ": it or its volume is annotated keep" }'
  lines "$all_volumes" | awk -F '\t' 'NF { print "PersistentVolume " substr($1, 2) " stays; its policy, claim and phase: " $4 }'
}
