# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Working in another cluster.

# use_cluster SECRET KEY FOLDER required|optional
use_cluster() {
  if [ ! -f "$3/$2" ]; then
    keys=$(find "$3" -mindepth 1 -maxdepth 1 ! -name '..*' | sed 's|.*/||' | xargs)
    [ -z "$keys" ] || fail "Secret $1 has no key $2; it has: $keys"
    [ "$4" = optional ] || fail "Secret $1 does not exist in namespace $POD_NAMESPACE"
    echo "warning: skipped: the optional Secret $1 does not exist"
    touch unfinished
    exit 0
  fi
  # Given an empty kubeconfig, kubectl would fall back on the cluster that this pod runs in.
  unset KUBERNETES_SERVICE_HOST KUBERNETES_SERVICE_PORT
  export KUBECONFIG="$3/$2"
  kube 10 10 config view --minify -o 'jsonpath={.clusters[0].cluster.server}' || answer=''
  [ -n "$answer" ] || fail "key $2 of Secret $1 is not a kubeconfig with a current context"
  refusals=0
  until kube 5 15 get --raw /api; do
    say "kubectl: $(known_cause)"
    ! grep -qE 'x509|logged in|Forbidden|invalid|executable|unable to read' errors || refusals=$((refusals + 1))
    if [ "$refusals" -ge 20 ] || [ "$(seconds_left)" -le 0 ]; then
      fail "the cluster in Secret $1 is unreachable, or refuses its credentials. To go on without it, give the step onError: continue"
    fi
    sleep 1
  done
  remote=" --kubeconfig FILE_FROM_SECRET_$1"
}

# kubectl's message about a broken kubeconfig can quote it, so this prints only words that cannot come from there.
known_cause() {
  grep -oE -e 'gave no answer within [0-9]+s|connection (refused|reset)|was refused|no such host|no route to host' \
    -e 'i/o timeout|TLS handshake timeout|x509: [a-z ]+|must be logged in|Forbidden|ServiceUnavailable|InternalError' \
    -e 'invalid (configuration|header)|executable|unable to read client-(cert|key)' errors | sed -n 1p | grep . ||
    echo 'its message is withheld, since it may quote the kubeconfig'
}

refuse_own_cluster() {
  namespace=$POD_NAMESPACE
  ask get pods --field-selector="metadata.name=$POD_NAME" -o 'jsonpath={.items[*].metadata.uid}'
  [ "$answer" != "$POD_UID" ] || fail 'refused: the kubeconfig leads to the cluster that this Job runs in'
  namespace=''
}
