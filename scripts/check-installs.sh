#!/usr/bin/env bash
# Installs the last commit in each way that the docs give, outside the checkout, and runs the main job there.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/tools.sh
source scripts/tools.sh
PATH=$tools/bin:$PATH

repository=$PWD
example=$repository/testdata/tenant-cluster
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# main_job COMMAND...
main_job() {
  (cd "$work" && "$@" render -c example/teardown.yaml example) | cmp - "$example/expected.txt"
}

cp -R "$example" "$work/example"
packaging/image.sh
# The dependencies are built once, for the image, and serve every install.
export CARGO_TARGET_DIR=$repository/target/image/build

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
main_job "$work/git/bin/krm-teardown"

echo '== cargo install of the crate'
cargo package --quiet --locked --allow-dirty --no-verify --package krm-teardown
mkdir "$work/crate"
tar -xzf "$CARGO_TARGET_DIR"/package/krm-teardown-*.crate -C "$work/crate" --strip-components 1
(cd "$work" && cargo install --quiet --locked --root packaged --path crate)
main_job "$work/packaged/bin/krm-teardown"

echo '== npm install, in Node and in a browser'
mkdir "$work/npm"
cp tests/npm/* "$work/npm"
(
  cd "$work/npm"
  npm install --silent --no-audit --no-fund "./$(npm pack --silent "$repository/target/wasm/npm")"
  node library.js "$work/example"
)
main_job "$work/npm/node_modules/.bin/krm-teardown"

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
if pre-commit run --all-files >"$work/log"; then
  echo 'error: pre-commit passed a faulty hook' >&2
  exit 1
fi
grep -q 'error\[rbac-missing\]' "$work/log" || { cat "$work/log" && exit 1; }
"$work/git/bin/krm-teardown" chart --check fresh
"$work/git/bin/krm-teardown" lint --fix --unsafe-fixes faulty >/dev/null
git add .
pre-commit run --all-files
