#!/usr/bin/env bash
# Runs the scenarios of tests/cluster/controllers on the real helm-controller and Argo CD, instead of their stand-ins.
# Usage: scripts/test-controllers.sh FOLDER [FILTER]. CONTRIBUTING.md says what FOLDER must hold. FILTER is the
# start of the tests' names after `controllers::`, such as `flux_children`.
set -euo pipefail

programs=(helm-controller argocd git-verify-wrapper.sh redis-server)
definitions=(helm.toolkit.fluxcd.io_helmreleases.yaml application-crd.yaml appproject-crd.yaml)

fail() {
  echo "error: $1" >&2
  echo 'usage: scripts/test-controllers.sh FOLDER [FILTER]' >&2
  echo "FOLDER holds the programs ${programs[*]}, and the CRDs ${definitions[*]}." >&2
  exit 2
}

[[ $# == 1 || $# == 2 ]] || fail 'give the folder with the real programs'
[[ -d $1 ]] || fail "$1 is not a folder"
folder=$(realpath "$1")
filter=controllers::${2:-}
for name in "${programs[@]}"; do
  [[ -f $folder/$name && -x $folder/$name ]] || fail "$folder/$name is missing, or is not executable"
done
for name in "${definitions[@]}"; do
  [[ -f $folder/$name ]] || fail "$folder/$name is missing"
done

cd "$(dirname "$0")/.."
# shellcheck source=scripts/tools.sh
source scripts/tools.sh
# shellcheck source=scripts/phases.sh
source scripts/phases.sh

# These need the network, which the tests will not have.
phase 'install the tools' scripts/install-tools.sh
have_or_install ip iproute2
selection=(--features tool-tests --test cluster -- "$filter")
names=$(test_names "${selection[@]}")
[[ -n $names ]] || fail "no test's name starts with $filter"

# Argo CD's controller serves its metrics on every address, so it gets a network that has only loopback.
export KRM_TEARDOWN_CONTROLLERS=$folder
phase 'tests on the real controllers' unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh \
  cargo test --frozen "${selection[@]}" --show-output --test-threads "${RUST_TEST_THREADS:-6}"
