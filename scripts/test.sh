#!/usr/bin/env bash
# Installs the tools, builds everything, and runs every check and test.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/tools.sh
source scripts/tools.sh

if ! scripts/install-tools.sh; then
  echo 'Running only the tests that need no tool.' >&2
  cargo test --locked
  echo 'error: the other tests have not run, since their tools could not be installed; see above' >&2
  exit 1
fi
PATH=$tools/bin:$PATH
need_wasm_rust

cargo fmt --all --check
cargo clippy --locked --workspace --all-targets --features tool-tests -- --deny warnings
cargo clippy --locked --all-targets -- --deny warnings
"${wasm_cargo[@]}" clippy --locked --target wasm32-unknown-unknown --target-dir target/wasm/build \
  --package krm-teardown-js --package krm-teardown-kpt -- --deny warnings
git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck --external-sources
actionlint .github/workflows/*.yml docs/examples/*.yml

wasm/build.sh
# The tests on the control plane mostly wait, so more of them can run than there are cores.
RUST_TEST_THREADS=${RUST_TEST_THREADS:-4} cargo test --locked --features tool-tests --no-fail-fast
scripts/check-installs.sh
