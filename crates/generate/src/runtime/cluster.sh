# --- Working in another cluster

# What `kubectl get --raw` must be given before each path.
SERVER_PATH=''

# $STEP_CLUSTER is SECRET/KEY. Each such Secret is mounted in a folder of its own name.
use_other_cluster() {
  local secret=${STEP_CLUSTER%/*} key=${STEP_CLUSTER#*/}
  use_kubeconfig
  if [ ! -f "$KUBECONFIG" ]; then
    end_without_kubeconfig "$secret" "$key"
  fi
  if ! call_kubectl config view --minify -o 'jsonpath={.clusters[0].cluster.server}' ||
    [ ! -s answer ]; then
    fail "key $key of Secret $secret is not a kubeconfig with a current context"
  fi
  find_server_path "$(cat answer)"
  await_other_cluster "$secret"
}

use_kubeconfig() {
  # Given an empty kubeconfig, kubectl would fall back on the cluster that this pod runs in.
  unset KUBERNETES_SERVICE_HOST KUBERNETES_SERVICE_PORT
  export KUBECONFIG="/var/run/kubeconfigs/$STEP_CLUSTER"
}

# find_server_path URL: behind a proxy such as Rancher, a cluster's URL has a path. Before 1.34,
# `kubectl get --raw` leaves that path out, and would list the objects of the proxy's own cluster.
find_server_path() {
  local path minor
  path=$(lines "${1#*://}" | sed 's|^[^/]*||; s|/*$||')
  if [ -n "$path" ]; then
    call_kubectl version --client -o json
    minor=$(sed -n 's/.*"gitVersion": *"v1[.]\([0-9]*\).*/\1/p' answer)
    if [ "${minor:?cannot tell the version of kubectl}" -lt 34 ]; then
      SERVER_PATH=$path
    fi
  fi
}

end_without_kubeconfig() {
  local secret=$1 key=$2 keys
  keys=$(find "/var/run/kubeconfigs/$secret" -mindepth 1 -maxdepth 1 ! -name '..*' |
    sed 's|.*/||' | xargs)
  if [ -n "$keys" ]; then
    fail "Secret $secret has no key $key; it has: $keys"
  elif [ -z "$STEP_CLUSTER_IS_OPTIONAL" ]; then
    fail "Secret $secret does not exist in namespace $POD_NAMESPACE"
  fi
  echo "warning: skipped: the optional Secret $secret does not exist"
  exit "$LEFT_UNDONE"
}

# Not through `retry_or_fail`, which logs kubectl's messages.
await_other_cluster() {
  local secret=$1 refusals=0
  until timed "$(clamp "$(seconds_left)" 5 15)" kubectl get --raw "$SERVER_PATH/api" >answer; do
    log_once "kubectl: $(cause_without_secrets)"
    if grep -qE 'x509|logged in|Forbidden|invalid|executable|unable to read' errors; then
      refusals=$((refusals + 1))
    fi
    if [ "$refusals" -ge "$MAX_REFUSALS" ] || [ "$(seconds_left)" -le 0 ]; then
      fail "the cluster in Secret $secret is unreachable, or refuses its credentials. \
To go on without it, give the step onError: continue"
    fi
    sleep 1
  done
}

# kubectl's message can quote a broken kubeconfig, so this prints only words not from there.
cause_without_secrets() {
  local cause
  cause=$(grep -oE \
    -e 'gave no answer within [0-9]+s|connection (refused|reset)|was refused|no such host' \
    -e 'no route to host|i/o timeout|TLS handshake timeout|x509: [a-z ]+|must be logged in' \
    -e 'Forbidden|ServiceUnavailable|InternalError|invalid (configuration|header)|executable' \
    -e 'unable to read client-(cert|key)' errors | head -n 1)
  echo "${cause:-its message is withheld, since it may quote the kubeconfig}"
}

# For the steps that empty a cluster: the Job's own pod must not be in it.
refuse_own_cluster() {
  local uid
  list_objects into=own-pod resource=pods namespace="$POD_NAMESPACE" names="$POD_NAME"
  uid=$(values_of uid <own-pod)
  if [ "$uid" = "$POD_UID" ]; then
    fail 'refused: the kubeconfig leads to the cluster that this Job runs in'
  fi
}
