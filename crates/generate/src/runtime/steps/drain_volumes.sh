# --- The verb drain-volumes, which empties another cluster of volumes
#
# A PersistentVolume is never deleted here: that can leak its disk.

drain_volumes() {
  refuse_own_cluster
  if [ -z "$DRY_RUN" ]; then
    trap 'end_drain $?' EXIT
    lines "$STEP_CLUSTER" >>"$HOME/blocked-clusters"
    block_new_volumes
  fi
  work_in_rounds find=find_storage change=delete_claims_and_pods action=delete by_hand=delete
  if [ -n "$DRY_RUN" ]; then
    not_in to-change <claims >staying
    not_in awaited <volumes >>staying
    log_dry_run keep staying
    for_pods_using to-change log_dry_run delete
  else
    log_objects '[kept] keeping, as it or its volume is marked to be kept' claims
    log_objects 'not removed, as it is kept, retained or not dynamic' volumes
  fi
}

# Creates a webhook that nothing answers, and waits until the API server heeds it. The trial PVC is
# in `default`, since some providers exempt kube-system from webhooks.
block_new_volumes() {
  cat >block.yaml <<'EOF'
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: krm-teardown-drain-volumes}
webhooks:
- name: drain-volumes.krm-teardown.dev
  clientConfig:
    service: {namespace: default, name: krm-teardown-no-such-service}
  rules:
  - apiGroups: [""]
    apiVersions: [v1]
    operations: [CREATE]
    resources: [persistentvolumeclaims, persistentvolumes]
  failurePolicy: Fail
  sideEffects: None
  timeoutSeconds: 1
  admissionReviewVersions: [v1]
EOF
  cat >trial.yaml <<'EOF'
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {generateName: trial-, namespace: default}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Mi}
EOF
  retry_or_fail call_kubectl apply --server-side --force-conflicts --validate=false -f block.yaml
  until is_block_heeded; do
    if [ "$(seconds_left)" -le 0 ]; then
      fail "the block on new claims did not take effect; a trial claim gave: $(cat answer errors)"
    fi
    sleep 1
  done
}

is_block_heeded() {
  ! call_kubectl create --dry-run=server --validate=false -f trial.yaml &&
    grep -q drain-volumes.krm-teardown.dev errors
}

# The PVCs go, unless they or their volumes are kept. The volumes that a provisioner must remove are
# awaited. A released volume still names its PVC, and a new PVC may have that name.
find_storage() {
  local columns released=' phase=(Released|Failed) '
  columns=$(
    column phase .status.phase
    column policy .spec.persistentVolumeReclaimPolicy
    key_column provisioner annotations pv.kubernetes.io/provisioned-by
    column claim '(print .spec.claimRef.namespace "/" .spec.claimRef.name)'
  )
  list_objects into=claims resource=persistentvolumeclaims
  list_objects into=volumes resource=persistentvolumes columns="$columns"
  spared_as_kept <claims >spared-claims
  spared_as_kept <volumes >kept-volumes
  # The filters read only a row's second word, its namespace and name.
  matching -vE "$released" <kept-volumes | values_of claim | sed 's/^/claim /' >>spared-claims
  not_in spared-claims <claims >to-change
  not_in kept-volumes <volumes | matching ' policy=Delete provisioner=[^ ]' >dynamic
  matching -E "$released" <dynamic >awaited
  matching -vE "$released" <dynamic | awk "$AWK_COLUMN"'
    FILENAME == ARGV[1] { spared[$2] = 1; next }
    !(column("claim") in spared)' spared-claims - >>awaited
}

# A pod goes only once one of its PVCs is being deleted.
delete_claims_and_pods() {
  delete_found
  terminating <to-change >leaving
  for_pods_using leaving delete_pods
}

delete_pods() {
  local STEP_KIND=Pod STEP_RESOURCE=pods
  delete_objects "$1"
}

# for_pods_using CLAIMS COMMAND...: passes the command a file with the pods that use those PVCs, one
# namespace at a time.
for_pods_using() {
  local claims=$1 namespace
  shift
  for namespace in $(namespaces_of <"$claims"); do
    list_objects into=pods resource=pods namespace="$namespace" columns="$(volume_columns)"
    spared_as_kept <pods >kept-pods
    not_in kept-pods <pods | pods_using "$claims" "$namespace" >users
    "$@" users
    if [ "$(seconds_left)" -le 0 ]; then
      break
    fi
  done
}

# pods_using CLAIMS NAMESPACE. The PVC of an ephemeral volume is named POD-VOLUME, and goes with its
# pod. So the pod stays if such a PVC is spared.
pods_using() {
  awk -v namespace="$2" "$AWK_COLUMN"'
    FILENAME == ARGV[1] { leaving[$2] = 1; next }
    FILENAME == ARGV[2] { spared[$2] = 1; next }
    {
      uses = 0
      for (i = split(column("claims"), names, ","); i > 0; i--) {
        uses += ((namespace "/" names[i]) in leaving)
      }
      for (i = split(column("ephemeral"), names, ","); i > 0; i--) {
        if (($2 "-" names[i]) in spared) {
          next
        }
        uses += (($2 "-" names[i]) in leaving)
      }
      if (uses) {
        print
      }
    }' "$1" spared-claims -
}

# end_drain OUTCOME: the block stays if the step has passed, since a disk that is made before the
# cluster is destroyed would leak.
end_drain() {
  if [ -s to-change ] || [ -s awaited ]; then
    echo '  A claim stays while a pod uses it.' \
      'A pod that is kept, or whose ephemeral claim is, was left running.'
    echo '  Delete the pods that use a claim, and leave the volumes to the provisioner.'
  fi
  if [ "$1" != "$DONE" ] && [ "$1" != "$LEFT_UNDONE" ]; then
    lift_volume_block
    filter_file "$HOME/blocked-clusters" matching -vxF "$STEP_CLUSTER"
  fi
}

# For a Job that fails after the step has passed: the cluster then lives on.
lift_volume_blocks() {
  touch blocked-clusters
  while read -r STEP_CLUSTER <&3; do
    (use_kubeconfig && lift_volume_block)
  done 3<blocked-clusters
}

lift_volume_block() {
  local lift='delete validatingwebhookconfigurations krm-teardown-drain-volumes'
  for _ in 1 2 3; do
    if timed 4 kubectl $lift --ignore-not-found --wait=false >answer; then
      return
    fi
    sleep 1
  done
  echo "  To lift the block by hand: $(kubectl_by_hand) $lift"
}
