#!/bin/sh
# `helm teardown`. Helm takes its own flags off the command line, and passes them in the environment.
set -eu

usage() {
  cat <<'USAGE'
helm teardown plan RELEASE [-c FILE]         what uninstalling the release would do now
helm teardown uninstall RELEASE [-c FILE]    show that, ask, and uninstall it
helm teardown leftovers [-A]                 what earlier uninstalls have left

Each takes Helm's --namespace, --kube-context and --kubeconfig. Add --help for its other flags.
USAGE
}

fail() {
  echo "error: $1" >&2
  exit 2
}

command=${1-}
case $command in
  plan | uninstall | leftovers) shift ;;
  '' | help | -h | --help) usage && exit ;;
  *) usage >&2 && exit 2 ;;
esac

if ! command -v krm-teardown >/dev/null; then
  fail 'this plugin runs krm-teardown, which is not on the PATH'
fi
# To ignore one of these would be to act in another cluster, or as another user.
if [ -n "${HELM_KUBEAPISERVER-}${HELM_KUBETOKEN-}${HELM_KUBEASUSER-}${HELM_KUBEASGROUPS-}" ]; then
  fail 'the server, the token and the user must come from a kubeconfig, and not from flags or HELM_KUBE* variables'
fi

if [ -n "${HELM_KUBECONTEXT-}" ]; then
  set -- "$@" "--context=$HELM_KUBECONTEXT"
fi
if [ "${HELM_DEBUG-}" = true ]; then
  set -- "$@" --verbose
fi
# Helm leaves a flag such as -nprod among the arguments. The last one counts.
set -- "--namespace=$HELM_NAMESPACE" "$@"

# For `plan`, the word that is neither a flag nor a flag's value is the release.
previous=''
for word in "$@"; do
  shift
  case $command/$previous in
    plan/-c | plan/--config | plan/--format | plan/--timeout | plan/--context) ;;
    plan/*) [ "${word#-}" != "$word" ] || set -- "$@" --installed ;;
  esac
  set -- "$@" "$word"
  previous=$word
done
case "$command $* " in
  plan*' --installed '* | *' --help '* | *' -h '* | uninstall* | leftovers*) exec krm-teardown "$command" "$@" ;;
  *) fail 'name the release: helm teardown plan RELEASE' ;;
esac
