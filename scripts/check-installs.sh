#!/usr/bin/env bash
# Installs the last commit in each way that the docs give, outside the checkout, and runs the commands there.
# Run wasm/build.sh first.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/tools.sh
source scripts/tools.sh
PATH=$tools/bin:$PATH

repository=$PWD
example=$repository/testdata/tenant-cluster
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# No command may find a cluster of the user's.
export KUBECONFIG=/dev/null

# fails_with CODE PATTERN COMMAND...
fails_with() {
  local code=0
  "${@:3}" >"$work/log" 2>&1 || code=$?
  [[ $code == "$1" ]] && grep -q "$2" "$work/log" && return
  echo "error: ${*:3} gave the exit code $code:" >&2
  cat "$work/log" >&2
  return 1
}

# use_commands COMMAND...
use_commands() {
  (
    cd "$work"
    "$@" render -c example/teardown.yaml example | sed -f "$example/mask.sed" | cmp - "$example/expected.txt"
    rm -rf shop
    cp -R "$repository/testdata/walkthroughs/shop" shop
    fails_with 1 'error\[rbac-missing\]' "$@" lint shop
    "$@" adopt shop 2>/dev/null
    "$@" chart --check shop
    "$@" lint shop >/dev/null
  )
}

# cluster_commands_say PATTERN COMMAND...
# What these commands do in a cluster is tested on the control plane. Here they must stop with the given message.
cluster_commands_say() {
  (
    cd "$work"
    fails_with 2 "$1" "${@:2}" verify shop --context absent
    fails_with 2 "$1" "${@:2}" plan --live --context absent example
    fails_with 2 "$1" "${@:2}" plan --installed shop --context absent
    fails_with 2 "$1" "${@:2}" uninstall shop --context absent
    fails_with 2 "$1" "${@:2}" leftovers --context absent
    fails_with 2 "$1" "${@:2}" destroy --context absent -c example/teardown.yaml example
  )
}

cp -R "$example" "$work/example"
packaging/image.sh
# The image is the one optimised build. The installs share unoptimised dependencies. pre-commit cannot pass --debug,
# so they all use the release profile, with these overrides.
export CARGO_TARGET_DIR=$repository/target/installs
export CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=off

echo '== the image, as nobody'
crane validate --tarball target/image/krm-teardown.tar
mkdir "$work/root"
crane export - - <target/image/krm-teardown.tar | tar -x -C "$work/root"
user=$(tar -xOf target/image/krm-teardown.tar config.json | yq -p json -oy '.config.User')
grep -q "^nobody:x:$user:" "$work/root/etc/passwd"
yq ea '[.] | {"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList", "items": [], "functionConfig": .[0]}' \
  "$example/teardown.yaml" |
  bwrap --unshare-all --uid "${user%:*}" --gid "${user#*:}" --clearenv --ro-bind "$work/root" / /krm-teardown >"$work/list.yaml"
[[ $(yq '[.items[] | select(.kind == "Job")] | length' "$work/list.yaml") == 2 ]]

echo '== cargo install --git'
(cd "$work" && cargo install --quiet --locked --root git --git "file://$repository")
use_commands "$work/git/bin/krm-teardown"
cluster_commands_say 'finds no cluster' "$work/git/bin/krm-teardown"

echo '== cargo install of the packaged crates'
# The install compiles every packaged crate, as the verification would.
rm -rf "$CARGO_TARGET_DIR/package"
cargo package --quiet --locked --allow-dirty --no-verify --workspace
version=$(cargo pkgid --package krm-teardown | sed 's/.*[#@]//')
mkdir "$work/crates"
for archive in "$CARGO_TARGET_DIR"/package/*.crate; do
  tar -xzf "$archive" -C "$work/crates"
done
# The unpacked libraries stand in for the registry's.
patches=()
for folder in crates/*; do
  name=krm-teardown-${folder#crates/}
  cmp LICENSE "$work/crates/$name-$version/LICENSE"
  patches+=(--config "patch.crates-io.$name.path='$work/crates/$name-$version'")
done
(cd "$work" && cargo install --quiet --locked --root packaged --path "crates/krm-teardown-$version" "${patches[@]}")
use_commands "$work/packaged/bin/krm-teardown"
cluster_commands_say 'finds no cluster' "$work/packaged/bin/krm-teardown"

echo '== the versions'
for file in wasm/js/package/package.json packaging/helm*/plugin.yaml; do
  if [[ $(yq -oy .version "$file") != "$version" ]]; then
    echo "error: $file does not have the crate's version, $version" >&2
    exit 1
  fi
done

echo '== npm install, in Node and in a browser'
mkdir "$work/npm"
cp tests/npm/* "$work/npm"
(
  cd "$work/npm"
  npm install --silent --no-audit --no-fund "./$(npm pack --silent "$repository/target/wasm/npm")"
  node library.js "$work/example"
)
use_commands "$work/npm/node_modules/.bin/krm-teardown"
cluster_commands_say 'use the native' "$work/npm/node_modules/.bin/krm-teardown"

echo '== pre-commit'
mkdir "$work/project"
cd "$work/project"
git init --quiet
cp -R "$repository/testdata/hand-written" faulty
mkdir fresh
cp faulty/Chart.yaml "$example/teardown.yaml" fresh
cat >.pre-commit-config.yaml <<EOF
repos:
  - repo: file://$repository
    rev: $(git -C "$repository" rev-parse HEAD)
    hooks: [{id: krm-teardown-chart}, {id: krm-teardown-lint}]
EOF
git add .
export PRE_COMMIT_HOME=$work/pre-commit
fails_with 1 'error\[rbac-missing\]' pre-commit run --all-files
"$work/git/bin/krm-teardown" chart --check fresh
"$work/git/bin/krm-teardown" lint --fix --unsafe-fixes faulty >/dev/null
git add .
pre-commit run --all-files
