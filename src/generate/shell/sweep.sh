# shellcheck shell=sh disable=SC2154
# The janitor: finding the releases, and removing those that have expired.

# add_rule NAMES LABELS TTL
add_rule() {
  rules=$(lines "$rules" && printf 'rule\t%s\t%s\t%s' "$1" "$2" "$3")
}

# rows KIND NAMESPACE TYPE SELECTOR FIELD...: prints KIND and the fields of each object, with tabs between them.
rows() {
  kind=$1 where=$2 type=$3 selector=$4
  shift 4
  timeout 120 kubectl get "$type" --namespace="$where" --selector="$selector" --chunk-size=1000 \
    -o "jsonpath={range .items[*]}$kind$(printf "{'\\\\t'}{%s}" "$@"){'\\n'}{end}"
}

# release_rows NAMESPACE MORE_LABELS: Helm keeps a Secret for each revision.
release_rows() {
  rows release "$1" secrets "owner=helm,status!=superseded$2" \
    .metadata.creationTimestamp .metadata.labels '.metadata.managedFields[*].time'
}

# Sets $owners to the HelmReleases, and $readable to the namespaces whose HelmReleases are known.
find_owners() {
  owners='' readable=$*
  if ! answer=$(timeout 120 kubectl get --raw /apis/helm.toolkit.fluxcd.io 2>&1); then
    case $answer in *'(NotFound)'*) return ;; esac
    lines "$answer" 'error: cannot tell whether Flux is installed'
    exit 1
  fi
  readable=''
  for place in "$@"; do
    if found=$(rows owner "$place" helmreleases.helm.toolkit.fluxcd.io '' .metadata.namespace .metadata.name \
      .metadata.deletionTimestamp .metadata.annotations .spec.suspend .spec.kubeConfig .status.storageNamespace \
      '.status.history[0].name' .spec.storageNamespace .spec.targetNamespace .spec.releaseName); then
      owners=$(lines "$owners" "$found") readable="$readable $place"
    else
      echo "error: cannot list the HelmReleases of namespace $place, so it is not swept"
      failed=yes
    fi
  done
}

# sweep NAMESPACE...
sweep() {
  now=$(date +%s) failed=no
  find_owners "$@"
  for ns in $readable; do
    if ! releases=$(release_rows "$ns" '') || ! lines "$rules" "$owners" "$releases" | judge >"$HOME/verdicts"; then
      echo "error: cannot list the releases of namespace $ns"
      failed=yes
      continue
    fi
    sort -o "$HOME/verdicts" "$HOME/verdicts"
    while IFS=$(printf '\t') read -r name revision status owner age rule outcome; do
      [ "$outcome" != expired ] || outcome=$(expire </dev/null) || failed=yes
      printf '%s/%s age=%s rule="%s" %s\n' "$ns" "$name" "$age" "$rule" "$outcome"
    done <"$HOME/verdicts"
  done
  [ "$failed" = no ]
}

# Prints the outcome on one line. Fails if the release should have gone, and has not.
expire() {
  [ "$(date +%s)" -lt $((now + 2400)) ] || finish "left for the next run: this one's time is up"
  manifest=$(timeout 120 helm get manifest "$name" --namespace="$ns" 2>"$HOME/errors") || fail_release "$(cat "$HOME/errors")"
  manifest=$(lines "$manifest" | tr -d '\r')
  if lines "$manifest" | grep -q "krm-teardown.dev/generated-by.*[ \"']$own_marker\([\"',}].*\)\{0,1\}\$"; then
    finish 'left: it holds this janitor'
  fi
  leave_if_another_owns_it
  [ "$owner" != - ] || check_rights
  leave_if_changed
  if [ "$owner" = - ]; then uninstall; else delete_owner; fi
}

# Someone may have deployed, exempted or suspended it since the sweep began.
leave_if_changed() {
  failed=no
  # shellcheck disable=SC2086
  find_owners $readable >&2
  [ "$failed" = no ] || fail_release 'its HelmRelease, if it has one, cannot be read'
  again=$(release_rows "$ns" ",name=$name" 2>&1) || fail_release "$again"
  again=$(lines "$rules" "$owners" "$again" | judge | cut -f 2,3,4,7)
  [ "$again" = "$(printf '%s\t%s\t%s\texpired' "$revision" "$status" "$owner")" ] ||
    finish 'left for the next run: it has just changed'
}

finish() {
  echo "$1"
  exit 0
}

fail_release() {
  printf 'FAILED: %s\n' "$(lines "$1" | tr '\n' ' ')"
  exit 1
}

# kubectl on the objects on stdin. With --namespace it would refuse those that state another.
on_objects() {
  POD_NAMESPACE=$ns timeout 120 kubectl "$@" --ignore-not-found -f -
}

# Prints those of kubectl's lines that are errors, apart from a missing right, type or object.
other_errors() {
  grep -iE '^(error|unable)' | grep -vE '\(Forbidden\)|no matches for kind|no objects passed'
}

# Flux's labels on the release's objects may lead to another HelmRelease than its name does.
leave_if_another_owns_it() {
  label='.metadata.labels.helm\.toolkit\.fluxcd\.io'
  marked=$(lines "$manifest" |
    on_objects get --no-headers -o "custom-columns=A:$label/namespace,B:$label/name" 2>"$HOME/errors")
  [ $? -lt 124 ] || fail_release 'the API server gave no answer'
  ! errors=$(other_errors <"$HOME/errors") || fail_release "$errors"
  marked=$(lines "$marked" | awk 'NF == 2 && $1 != "<none>" { print $1 "/" $2; exit }')
  [ -n "$marked" ] || marked=$(lines "$manifest" | tr -d "\"'" | awk '
    $1 == "helm.toolkit.fluxcd.io/name:" { name = $2 }
    $1 == "helm.toolkit.fluxcd.io/namespace:" { print $2 "/" name; exit }')
  [ "${marked:-$owner}" != "$owner" ] || return 0
  case " $readable " in
    *" ${marked%/*} "*) ;;
    *) finish "left: its HelmRelease $marked is outside the listed namespaces" ;;
  esac
  if lines "$owners" | cut -f 2,3 | tr '\t' / | grep -qxF "$marked"; then
    finish "left: its objects belong to HelmRelease $marked, which does not name this release"
  fi
}

# Helm would delete what it may, and leave the rest for ever. So a dry run comes first.
check_rights() {
  hooks=$(timeout 120 helm get hooks "$name" --namespace="$ns" 2>"$HOME/errors") || fail_release "$(cat "$HOME/errors")"
  answer=$(lines "$manifest" --- "$hooks" --- | awk '
    /^---/ { if (!skip) printf "---\n%s", document; document = ""; skip = 0; next }
    { document = document $0 "\n"; line = tolower($0) }
    line ~ /helm\.sh\/resource-policy.?: *.?keep/ || (line ~ /helm\.sh\/hook.?:/ && line !~ /(pre|post)-delete/) { skip = 1 }' |
    on_objects delete --dry-run=server --wait=false 2>&1)
  refused=$(lines "$answer" | sed -n 's/^Error from server (Forbidden).* \(cannot delete resource\)/\1/p' | sort -u)
  [ -z "$refused" ] || fail_release "nothing was deleted, since a right is missing: $refused"
  ! errors=$(lines "$answer" | other_errors) || fail_release "nothing was deleted, since a dry run failed: $errors"
}

uninstall() {
  [ "$dry_run" = no ] || finish 'would be uninstalled'
  answer=$(timeout 900 helm uninstall "$name" --namespace="$ns" 2>&1) && finish uninstalled
  # Helm leaves it `uninstalling`, which the next run would take for an operation under way.
  timeout 60 kubectl label secrets --namespace="$ns" --selector="owner=helm,name=$name,status=uninstalling" \
    --overwrite krm-teardown.dev/uninstall-failed=true >/dev/null 2>&1
  fail_release "$answer"
}

delete_owner() {
  [ "$dry_run" = no ] || finish "would go with HelmRelease $owner"
  answer=$(timeout 360 kubectl delete helmreleases.helm.toolkit.fluxcd.io "${owner#*/}" --namespace="${owner%/*}" \
    --ignore-not-found --timeout=5m 2>&1) || fail_release "$answer"
  finish "deleted HelmRelease $owner"
}
