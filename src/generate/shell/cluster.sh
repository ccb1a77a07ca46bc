# shellcheck shell=sh disable=SC2034,SC2154
# Working in another cluster.

# use_cluster SECRET KEY FOLDER required|optional
use_cluster() {
  if [ ! -f "$3/$2" ]; then
    keys=$(find "$3" -mindepth 1 -maxdepth 1 ! -name '..*' | sed 's|.*/||' | xargs)
    [ -z "$keys" ] || abort "Secret $1 has no key $2; it has: $keys"
    [ "$4" = optional ] || abort "Secret $1 does not exist in namespace $POD_NAMESPACE"
    echo "skipped: the optional Secret $1 does not exist"
    exit 0
  fi
  # Given an empty kubeconfig, kubectl would fall back on the cluster that this pod runs in.
  unset KUBERNETES_SERVICE_HOST KUBERNETES_SERVICE_PORT
  export KUBECONFIG="$3/$2"
  # kubectl's message about a broken kubeconfig can quote it.
  server=$(kube config view --minify -o 'jsonpath={.clusters[0].cluster.server}' 2>/dev/null) || server=''
  [ -n "$server" ] || abort "key $2 of Secret $1 is not a kubeconfig with a current context"
  if ! answer=$(kube get --raw /api 2>&1); then
    echo "kubectl: $(lines "$answer" | known_causes | head -n 1)"
    abort "the cluster in Secret $1 is unreachable, or refuses its credentials"
  fi
  remote=" --kubeconfig FILE_FROM_SECRET_$1"
  select_type '' '' ''
}

# Passes only those words of a failed first call that cannot come from the kubeconfig.
known_causes() {
  grep -oE -e 'gave no answer within [0-9]+s|connection (refused|reset)|was refused|no such host|no route to host' \
    -e 'i/o timeout|TLS handshake timeout|x509: [a-z ]+|must be logged in|Forbidden|ServiceUnavailable' \
    -e 'invalid (configuration|header)|executable|unable to read client-(cert|key)' ||
    echo "its message is withheld, since it may quote the kubeconfig"
}

refuse_own_cluster() {
  uid=$(kube get pods --namespace="$POD_NAMESPACE" --field-selector="metadata.name=$POD_NAME" \
    -o 'jsonpath={.items[*].metadata.uid}') || abort
  [ "$uid" != "$POD_UID" ] || abort 'refused: the kubeconfig leads to the cluster that this Job runs in'
}

# fetch_everywhere TYPE EXTRA: prints rows whose names are NAMESPACE/NAME.
fetch_everywhere() {
  extra=$2
  kube get "$1" --all-namespaces -o "jsonpath={range .items[*]}{.metadata.namespace}/$(row_format){end}"
}

# Turns rows from fetch_everywhere into batches, each with its --namespace.
batches_by_namespace() {
  cut -f 1 | sort | awk -F / '
    $2 == "" { next }
    batch == "" || $1 != ns || size == 10 { if (batch != "") print batch; ns = $1; batch = "--namespace=" ns; size = 0 }
    { batch = batch " " $2; size++ }
    END { if (batch != "") print batch }'
}
