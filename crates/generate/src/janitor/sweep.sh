# shellcheck shell=sh disable=SC2154
# The janitor: removing the releases that have expired.

# add_rule NAMES LABELS TTL
add_rule() {
  rules=$(lines "$rules" && printf 'rule\t%s\t%s\t%s' "$1" "$2" "$3")
}

# sweep NAMESPACE...
sweep() {
  set -fu
  exec 2>&1
  cd "$HOME" || exit
  now=$(date +%s) failed=no
  find_flux
  find_owners "$@"
  : >verdicts
  for ns in $readable; do
    if ! releases=$(ask list_releases '') || ! lines "$rules" "$owners" "$releases" | judge >>verdicts; then
      echo "error: cannot list the releases of namespace $ns: $(cat errors)"
      failed=yes
    fi
  done
  # Those that have waited longest for a try come first, so that releases that hang cannot use up every run.
  sort -k 8,8n -k 9,9 -k 1,1 -t "$(printf '\t')" -o verdicts verdicts
  while IFS=$(printf '\t') read -r name revision status owner age rule outcome _ ns; do
    [ "$outcome" != expired ] || outcome=$(expire </dev/null) || failed=yes
    printf '%s/%s age=%s rule="%s" %s\n' "$ns" "$name" "$age" "$rule" "$outcome"
  done <verdicts
  [ "$failed" = no ]
}

# Prints the outcome on one line. Fails if the release should have gone, and has not.
expire() {
  leave_if_late
  manifest=$(ask timed helm get manifest "$name" --namespace="$ns") || fail_release "$(cat errors)"
  manifest=$(lines "$manifest" | tr -d '\r')
  if lines "$manifest" | grep -q "krm-teardown.dev/generated-by.*[ \"']$own_marker\([\"',}].*\)\{0,1\}\$"; then
    finish 'left: it holds this janitor'
  fi
  leave_if_another_owns_it
  [ "$owner" != - ] || check_rights
  leave_if_changed
  leave_if_late
  if [ "$owner" = - ]; then uninstall; else delete_owner; fi
}

leave_if_late() { [ "$(date +%s)" -lt $((now + 2400)) ] || finish "left for the next run: this one's time is up"; }

# Someone may have deployed, exempted or suspended it since the sweep began.
leave_if_changed() {
  failed=no
  # shellcheck disable=SC2086
  find_owners $readable >&2
  [ "$failed" = no ] || fail_release 'its HelmRelease, if it has one, cannot be read'
  again=$(ask list_releases ",name%3D$name") || fail_release "$(cat errors)"
  again=$(lines "$rules" "$owners" "$again" | judge | cut -f 2,3,4,7)
  [ "$again" = "$(printf '%s\t%s\t%s\texpired' "$revision" "$status" "$owner")" ] ||
    finish 'left for the next run: it has just changed'
}

finish() {
  echo "$1"
  exit 0
}

fail_release() {
  [ "$dry_run" = yes ] || note_try
  printf 'FAILED: %s\n' "$(lines "$1" | tr '\n' ' ')"
  exit 1
}

# The label sends the release to the back of the next run's queue. It also tells that run that the status
# `uninstalling` is left from a try of the janitor's own, and is no operation under way.
note_try() {
  persist 20 20 timed kubectl label secrets --namespace="$ns" --selector="owner=helm,name=$name,version=$revision" \
    --overwrite "krm-teardown.dev/tried=$revision-$(date +%s)" >/dev/null
}

# kubectl on the manifests in the file `objects`. A missing right, type or object is an answer, and no failure.
# With --namespace, kubectl would refuse the objects that state another.
on_objects() {
  POD_NAMESPACE=$ns timeout "$limit" kubectl "$@" --ignore-not-found -f - <objects 2>complaints
  [ $? -lt 124 ] || echo 'error: the API server gave no answer' >>complaints
  ! grep -iE '^(error|unable|the connection)' complaints | grep -vE '\(Forbidden\)|no matches for kind|no objects passed' >&2
}

# Flux's labels on the release's objects may lead to another HelmRelease than its name does.
leave_if_another_owns_it() {
  label='.metadata.labels.helm\.toolkit\.fluxcd\.io'
  lines "$manifest" >objects
  marked=$(ask on_objects get --no-headers -o "custom-columns=A:$label/namespace,B:$label/name") ||
    fail_release "$(cat errors)"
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
  hooks=$(ask timed helm get hooks "$name" --namespace="$ns") || fail_release "$(cat errors)"
  lines "$manifest" --- "$hooks" --- | awk '
    /^---/ { if (!skip) printf "---\n%s", document; document = ""; skip = 0; next }
    { document = document $0 "\n"; line = tolower($0) }
    line ~ /helm\.sh\/resource-policy.?: *.?keep/ || (line ~ /helm\.sh\/hook.?:/ && line !~ /(pre|post)-delete/) { skip = 1 }' >objects
  ask on_objects delete --dry-run=server --wait=false >/dev/null ||
    fail_release "nothing was deleted, since a dry run failed: $(cat errors)"
  refused=$(sed -n 's/^Error from server (Forbidden).* \(cannot delete resource\)/\1/p' complaints | sort -u)
  [ -z "$refused" ] || fail_release "nothing was deleted, since a right is missing: $refused"
}

uninstall() {
  [ "$dry_run" = no ] || finish 'would be uninstalled'
  note_try
  result=$(persist 900 900 try_uninstall) || fail_release "$(cat errors)"
  # The answer to Helm's last call can be lost. After any other fault, a release that has gone may have left something.
  case $result in
    gone) grep -q '1 error(s): uninstall: Failed to purge' errors || fail_release "$(cat errors)" ;;
    changed) fail_release "$(cat errors)" ;;
  esac
  finish uninstalled
}

# Each try after the first looks again, since someone may have deployed the release meanwhile.
try_uninstall() {
  if [ "$tries" != 0 ]; then
    again=$(list_releases ",name%3D$name") || return
    [ -n "$again" ] || { echo gone && return; }
    again=$(lines "$rules" "$owners" "$again" | judge | cut -f 2,7)
    [ "$again" = "$(printf '%s\texpired' "$revision")" ] || { echo changed && return; }
  fi
  timed helm uninstall "$name" --namespace="$ns" >/dev/null
}

delete_owner() {
  [ "$dry_run" = no ] || finish "would go with HelmRelease $owner"
  persist 360 360 timed kubectl delete helmreleases.helm.toolkit.fluxcd.io "${owner#*/}" --namespace="${owner%/*}" \
    --ignore-not-found --timeout=5m >/dev/null || fail_release "$(cat errors)"
  finish "deleted HelmRelease $owner"
}
