# --- The reason inUse: PVCs that workloads use, CRDs with objects, and Namespaces with a kept PVC

CRDS=customresourcedefinitions.apiextensions.k8s.io

# Each of the three functions reads the file `candidates`. It writes those that the step is to wait for
# to `in-use`, and those that it is to leave to `sparing`.
spare_in_use() {
  local find
  : >in-use
  case $STEP_INCLUDE_IN_USE/$STEP_RESOURCE in
    /persistentvolumeclaims | /datavolumes.cdi.kubevirt.io) find=find_claims_in_use ;;
    /"$CRDS") find=find_crds_with_objects ;;
    /namespaces) find=find_namespaces_with_kept_claims ;;
    *) return ;;
  esac
  # Nothing undoes a deletion that has begun.
  not_terminating <to-change >candidates
  if [ ! -s candidates ]; then
    return
  fi
  # Until the answer is known, a failure must not present these as left to delete.
  mv to-change undecided
  : >to-change
  : >sparing
  "$find"
  not_in in-use <undecided >to-change
  spare inUse 'keeping, as other objects would go with it' 'only if its content is still there'
}

# --- PVCs. The step waits, since the release's own pods take a while to go.

volume_columns() {
  local volumes='(or .spec.template.spec .spec.jobTemplate.spec.template.spec .spec).volumes'
  list_column claims "$volumes" .persistentVolumeClaim.claimName
  list_column ephemeral .spec.volumes '(and .ephemeral .name)'
}

user_columns() {
  volume_columns
  ownership_columns
  list_column templates .spec.volumeClaimTemplates .metadata.name
  list_column owners .metadata.ownerReferences '(print .kind "/" .name)'
  column phase .status.phase
  column node .spec.nodeName
}

# A DataVolume has the name of its PVC.
find_claims_in_use() {
  local namespace='' type
  if [ "$(namespaces_of <candidates | wc -l)" = 1 ]; then
    namespace=$(namespaces_of <candidates)
  fi
  : >workloads
  # Pods come last, so that one which starts meanwhile is seen.
  for type in apps/v1/statefulsets apps/v1/deployments batch/v1/cronjobs v1/pods; do
    list_objects into=of-type api="$(api_path "${type%/*}")" resource="${type##*/}" \
      namespace="$namespace" columns="$(user_columns)" call_with=retry_until_served
    # Kubernetes holds a PVC even for a finished pod, unless that never had a node.
    matching -vE ' phase=(Succeeded|Failed) node=( |$)' <of-type >>workloads
  done
  if [ -n "$DRY_RUN" ] && [ "$JOB_EVENT" = post-delete ]; then
    drop_workloads_of_release
  fi
  uses_of candidates <workloads >uses
  cut -d ' ' -f 3,4 uses >used-claims
  also_in used-claims <candidates >in-use
}

# uses_of CLAIMS: reads workloads, and prints `KIND PATH uses PATH` for each use of those PVCs.
uses_of() {
  awk "$AWK_COLUMN"'
    function use(name) {
      # CDI fills a PVC through a pod that the PVC or its DataVolume owns.
      if ((namespace name) in listed && !index(owners, ",PersistentVolumeClaim/" name ",") &&
        !index(owners, ",DataVolume/" name ",")) {
        print $1, $2, "uses", namespace name (column("phase") ~ /Succeeded|Failed/ ? " (finished)" : "")
      }
    }
    FILENAME == ARGV[1] {
      listed[$2] = 1
      set = $2
      if (sub(/-[0-9]+$/, "", set)) {
        members[set] = members[set] " " substr($2, index($2, "/") + 1)
      }
      next
    }
    {
      namespace = substr($2, 1, index($2, "/"))
      workload = substr($2, length(namespace) + 1)
      owners = "," column("owners") ","
      for (i = split(column("claims"), names, ","); i > 0; i--) {
        use(names[i])
      }
      for (i = split(column("ephemeral"), names, ","); i > 0; i--) {
        use(workload "-" names[i])
      }
      # A StatefulSet takes up the PVC TEMPLATE-NAME-NUMBER again whenever it is scaled up.
      for (i = split(column("templates"), names, ","); i > 0; i--) {
        for (j = split(members[namespace names[i] "-" workload], claims, " "); j > 0; j--) {
          use(claims[j])
        }
      }
    }' "$1" -
}

# A dry run comes before the uninstall, which will remove the release's workloads and their pods. A
# pod's ReplicaSet or Job has the name of its workload, and one more word.
drop_workloads_of_release() {
  belonging_to this <workloads | matching -v ' mark:helm.sh/resource-policy=' >leaving-workloads
  filter_file workloads awk "$AWK_COLUMN"'
    FILENAME == ARGV[1] { leaving[$2] = 1; uids[$4] = 1; next }
    {
      owner = column("owners")
      if (owner ~ /^(ReplicaSet|Job)\//) {
        sub(/-[^-]*$/, "", owner)
      }
      sub(/^[^\/]*\//, substr($2, 1, index($2, "/")), owner)
    }
    !($4 in uids) && !(owner in leaving)' leaving-workloads -
}

log_in_use() {
  if [ -s in-use ]; then
    log_objects '[inUse] not deleting yet' in-use
    cut -d ' ' -f 1,2 uses | sort -u >users
    log_objects '  used by' users
  fi
}

# --- CRDs and Namespaces. The step names them, and passes.

# The stored version comes first, since listing that needs no conversion webhook.
crd_columns() {
  list_column stored .spec.versions '(and .served .storage .name)'
  list_column served .spec.versions '(and .served .name)'
}

# list_instances CRD CALL_WITH: writes the file `instances`.
list_instances() {
  local version
  version=$(only_names "$1" <selected | awk "$AWK_COLUMN"'{ print column("stored"), column("served") }' |
    tr , ' ' | awk '{ print $1 }')
  list_objects into=instances api="/apis/${1#*.}/$version" resource="${1%%.*}" call_with="$2"
}

find_crds_with_objects() {
  local name
  : >uses
  FIRST_LOOK=${FIRST_LOOK:-$(now)}
  only_names "$STEP_KNOWN_CRDS" <candidates >listable
  for name in $(names_of <candidates); do
    only_names "$name" <candidates >definition
    if [ -z "$(also_in listable <definition)" ] || ! list_instances "$name" retry_or_fail; then
      leave_undone "the Job cannot list the objects of $name, and so takes it to have some"
      cat definition >>sparing
    elif [ -s instances ] && are_about_to_go instances; then
      cat definition >>in-use
    elif [ -s instances ]; then
      log_objects "$name has objects" instances
      cat definition >>sparing
    fi
  done
}

# Helm does not wait for what it deletes, so objects that are terminating get a few seconds.
are_about_to_go() {
  [ -z "$DRY_RUN$(not_terminating <"$1" | head -n 1)" ] && [ "$(seconds_left)" -gt 3 ] &&
    [ "$(now)" -lt $((FIRST_LOOK + 15)) ]
}

find_namespaces_with_kept_claims() {
  local name
  for name in $(names_of <candidates); do
    list_objects into=claims resource=persistentvolumeclaims namespace="$name" \
      call_with=retry_until_served
    filter_file claims marked_kept
    if [ -s claims ]; then
      log_objects "$name holds kept claims" claims
      only_names "$name" <candidates >>sparing
    fi
  done
}
