# --- The checks that an expired release must pass before anything of it is deleted

leave_if_late() {
  if [ "$(now)" -ge $((SWEEP_START + LAST_START_SECONDS)) ]; then
    end_release "left for the next run: this one's time is up"
  fi
}

# A rollback gives a release the labels of the revision that it goes back to. Only Helm's history
# tells a rollback from an upgrade that changes the labels on purpose.
leave_if_a_rollback_made_it_expire() {
  local outcome
  if [ "$RELEASE_REVISION" = 1 ]; then
    return
  fi
  list_revisions namespace="$RELEASE_NAMESPACE" release="$RELEASE_NAME" except_status='' >revisions ||
    fail_release "$(faults)"
  persist_read call_helm history "$RELEASE_NAME" --namespace="$RELEASE_NAMESPACE" --output=yaml ||
    fail_release "$(faults)"
  rollbacks_in_history <answer >>revisions || fail_release 'cannot store its history'
  judge namespace="$RELEASE_NAMESPACE" owners=owners revisions=revisions >verdict ||
    fail_release 'cannot judge its history'
  outcome=$(cut -f 9 verdict)
  case $outcome in
    'left: a rollback '*) end_release "$outcome" ;;
  esac
}

# Prints a row `Rollback REVISION` for each. Helm sorts the keys, so `description` comes first.
rollbacks_in_history() {
  awk '
    /^  description: / { is_rollback = /^  description: .?Rollback / }
    /^  revision: / && is_rollback { print "Rollback", $2 }'
}

# read_from_helm manifest|hooks: writes the file of that name. A chart may have Windows line ends.
read_from_helm() {
  persist_read call_helm get "$1" "$RELEASE_NAME" --namespace="$RELEASE_NAMESPACE" ||
    fail_release "$(faults)"
  tr -d '\r' <answer >"$1" || fail_release "cannot store its $1"
}

leave_if_it_holds_this_janitor() {
  if grep -qE "krm-teardown.dev/generated-by.*[ \"']$OWN_MARKER([\"',}]|\$)" manifest; then
    end_release 'left: it holds this janitor'
  fi
}

# Writes the file `applier-marks`, with a line for each of the release's objects. A mark that the
# object lacks is `<none>`.
#
#   HELM_RELEASE_NAMESPACE HELM_RELEASE_NAME KUSTOMIZATION TRACKING_ID MANAGER,MANAGER...
read_applier_marks() {
  local columns flux='toolkit\.fluxcd\.io'
  columns="NAMESPACE:.metadata.labels.helm\\.$flux/namespace,NAME:.metadata.labels.helm\\.$flux/name"
  columns="$columns,KUSTOMIZATION:.metadata.labels.kustomize\\.$flux/name"
  columns="$columns,TRACKING_ID:.metadata.annotations.argocd\\.argoproj\\.io/tracking-id"
  columns="$columns,MANAGERS:.metadata.managedFields[*].manager"
  persist_read kubectl_on_objects manifest get --no-headers -o "custom-columns=$columns" ||
    fail_release "$(faults)"
  cp answer applier-marks || fail_release 'cannot store the marks of its objects'
}

# Helm's record stays, and ages, when another applier takes the release's objects over.
leave_if_taken_over() {
  local successor
  successor=$(other_applier <applier-marks)
  if [ -n "$successor" ]; then
    end_release "left: $successor has taken it over"
  fi
}

# Where Argo CD tracks objects by a label that charts set too, only its field manager shows it.
other_applier() {
  awk '
    NF >= 5 && $3 != "<none>" { applier = "the Flux Kustomization " $3 }
    /[ ,]argocd-controller(,| *$)/ { applier = "Argo CD" }
    NF >= 5 && split($4, part, ":") > 1 { applier = "the Argo CD Application " part[1] }
    applier != "" {
      print applier
      exit
    }'
}

# Flux's labels on the release's objects may lead to another HelmRelease than its name does.
leave_if_another_owns_it() {
  local owner
  owner=$(owner_in_columns <applier-marks)
  if [ -z "$owner" ]; then
    owner=$(owner_in_manifest <manifest)
  fi
  if [ -z "$owner" ] || [ "$owner" = "$RELEASE_OWNER" ]; then
    return
  elif ! lines $SWEPT_NAMESPACES | grep -qxF -e "${owner%/*}"; then
    end_release "left: its HelmRelease $owner is outside the listed namespaces"
  elif cut -d ' ' -f 2 owners | grep -qxF -e "$owner"; then
    end_release "left: its objects belong to HelmRelease $owner, which does not name this release"
  fi
}

owner_in_columns() {
  awk '
    NF >= 5 && $1 != "<none>" {
      print $1 "/" $2
      exit
    }'
}

owner_in_manifest() {
  tr -d "\"'" | awk '
    $1 == "helm.toolkit.fluxcd.io/name:" { name = $2 }
    $1 == "helm.toolkit.fluxcd.io/namespace:" {
      print $2 "/" name
      exit
    }'
}

# Helm would delete what it may, and leave the rest for ever. So a dry run comes first.
check_permissions() {
  local missing
  read_from_helm hooks
  lines --- | cat manifest - hooks | deleted_by_uninstall >to-delete
  persist_read kubectl_on_objects to-delete delete --dry-run=server --wait=false ||
    fail_release "nothing was deleted, since a dry run failed: $(faults)"
  missing=$(sed -n 's/^Error from server (Forbidden).* \(cannot delete resource\)/\1/p' messages |
    sort -u)
  if [ -n "$missing" ]; then
    fail_release "nothing was deleted, since a right is missing: $missing"
  fi
}

# Reads YAML documents, and drops those that Helm keeps and the hooks of other events.
deleted_by_uninstall() {
  awk '
    function end_document() {
      if (!is_spared) {
        printf "---\n%s", document
      }
      document = ""
      is_spared = 0
    }
    /^---/ {
      end_document()
      next
    }
    {
      document = document $0 "\n"
      line = tolower($0)
    }
    line ~ /helm\.sh\/resource-policy.?: *.?keep/ { is_spared = 1 }
    line ~ /helm\.sh\/hook.?:/ && line !~ /(pre|post)-delete/ { is_spared = 1 }
    END { end_document() }'
}

# kubectl_on_objects FILE ARGUMENT...: one try, which leaves all of kubectl's messages in the file
# `messages`. A missing permission, type or object is an answer, and no failure.
kubectl_on_objects() {
  local objects=$1 status=0 answers='\(Forbidden\)|no matches for kind|no objects passed'
  shift
  # With --namespace, kubectl would refuse the objects that state another namespace.
  local POD_NAMESPACE=$RELEASE_NAMESPACE
  export POD_NAMESPACE
  call_kubectl "$@" --ignore-not-found -f - <"$objects" || status=$?
  cp errors messages
  if [ "$status" != 0 ] && ! grep -qE "$answers" messages; then
    return "$status"
  fi
  matching -iE '^(error|unable|the connection|killed)' messages | matching -vE "$answers" >errors
  [ ! -s errors ]
}

# Someone may have deployed, exempted or suspended the release since the sweep began.
leave_if_changed() {
  local namespace
  : >current-owners
  for namespace in $SWEPT_NAMESPACES; do
    list_helm_releases "$namespace" >>current-owners ||
      fail_release "its HelmRelease, if it has one, cannot be read: $(faults)"
  done
  list_revisions namespace="$RELEASE_NAMESPACE" release="$RELEASE_NAME" >revisions ||
    fail_release "$(faults)"
  if ! is_still_expired "$RELEASE_STATUS"; then
    end_release 'left for the next run: it has just changed'
  fi
}

# is_still_expired [STATUS]: judges the files `revisions` and `current-owners`. The release must
# have the revision and the owner that it had, and this status if one is given.
is_still_expired() {
  local revision status owner outcome
  judge namespace="$RELEASE_NAMESPACE" owners=current-owners revisions=revisions >verdict || return
  IFS=$(printf '\t') read -r _ _ _ revision status owner _ _ outcome <verdict || return
  [ "$outcome" = expired ] &&
    [ "$revision" = "$RELEASE_REVISION" ] &&
    [ "$owner" = "$RELEASE_OWNER" ] &&
    [ "$status" = "${1-$status}" ]
}
