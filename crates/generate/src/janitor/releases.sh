# shellcheck shell=sh disable=SC2034,SC2154
# The janitor: reading releases and HelmReleases, and outlasting the API server's passing faults.

# list_releases MORE_LABELS: prints the time, labels and times of change of each revision in namespace $ns.
# Helm keeps a whole chart in each of these Secrets. kubectl would hold them all, so they are read as a stream.
list_releases() {
  rm -f listed
  path="/api/v1/namespaces/$ns/secrets?labelSelector=owner%3Dhelm,status!%3Dsuperseded$1"
  { timeout "$limit" kubectl get --raw "$path" && touch listed; } | tr '{' '\n' | grep -v '^"release":' | awk -v OFS='\t' '
    function flush() { if (created != "") print "release", created, labels, times; created = times = "" }
    $0 == "\"metadata\":" { flush() }
    /^"manager":/ && match($0, /"time":"/) { times = times " " substr($0, RSTART + RLENGTH, 20) }
    /"labels":$/ && match($0, /"creationTimestamp":"/) {
      created = substr($0, RSTART + RLENGTH, 20); getline; labels = substr($0, 1, index($0, "}"))
    }
    END { flush() }' && [ -e listed ]
}

find_flux() {
  has_flux=yes
  ask timed kubectl get --raw /apis/helm.toolkit.fluxcd.io >/dev/null && return
  has_flux=no
  grep -q '(NotFound)' last && return
  lines "$(cat errors)" 'error: cannot tell whether Flux is installed'
  exit 1
}

# find_owners NAMESPACE...: sets $owners to the HelmReleases, and $readable to the namespaces where those are known.
find_owners() {
  owners='' readable=$*
  [ "$has_flux" = yes ] || return 0
  readable=''
  columns=$(printf "{'\\\\t'}{%s}" .metadata.namespace .metadata.name .metadata.deletionTimestamp .metadata.annotations \
    .spec.suspend .spec.kubeConfig .status.storageNamespace '.status.history[0].name' .spec.storageNamespace \
    .spec.targetNamespace .spec.releaseName)
  for place in "$@"; do
    if found=$(ask timed kubectl get helmreleases.helm.toolkit.fluxcd.io --namespace="$place" \
      -o "jsonpath={range .items[*]}owner$columns{'\\n'}{end}"); then
      owners=$(lines "$owners" "$found") readable="$readable $place"
    else
      echo "error: cannot list the HelmReleases of namespace $place, so it is not swept: $(cat errors)"
      failed=yes
    fi
  done
}

# ask COMMAND...: for a call that changes nothing, and should be quick.
ask() { persist 20 180 "$@"; }

# persist FIRST TOTAL COMMAND...: tries until the command succeeds, and prints its output. The first try has FIRST seconds
# as its $limit, and each later one twice as many. A refusal gets five tries, and a hook that failed or hung gets one.
# After a failure, the file `errors` has the last five different messages.
persist() {
  limit=$1 persist_until=$(($(date +%s) + $2)) tries=0 refusals=0
  shift 2
  : >errors
  until "$@" >output 2>last; do
    [ -s last ] || echo "no answer within ${limit}s" >last
    cat errors last | awk '!seen[$0]++' | tail -n 5 >latest && mv latest errors
    ! grep -qiE 'forbidden|denied|not ?found' last || refusals=$((refusals + 1))
    left=$((persist_until - $(date +%s))) tries=$((tries + 1))
    limit=$((2 * limit < left ? 2 * limit : left))
    ! grep -qE 'LimitExceeded|DeadlineExceeded|status: Failed|pod .* failed|timed out waiting' last || return 1
    [ "$refusals" -lt 5 ] && [ "$tries" -lt 120 ] && [ "$limit" -gt 1 ] || return 1
    sleep 1
  done
  cat output
}

timed() { timeout "$limit" "$@"; }
