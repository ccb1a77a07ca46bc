#!/usr/bin/env bash
# The full gate: scripts/check.sh, which gets the arguments, and then all that is too slow for it.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/tools.sh
source scripts/tools.sh
# shellcheck source=scripts/phases.sh
source scripts/phases.sh

scripts/check.sh "$@"
PATH=$tools/bin:$PATH
need_wasm_rust

phase 'wasm builds and type check' wasm/build.sh
# In the builds' profile, which has the macros and build scripts compiled already.
phase 'clippy for wasm' "${wasm_cargo[@]}" clippy --quiet --locked --profile wasm --target wasm32-unknown-unknown \
  --target-dir target/wasm/build --package krm-teardown-js --package krm-teardown-kpt -- --deny warnings
with_wasm=$(wasm_test_names)
phase 'tests that need a wasm build' run_tool_tests "$with_wasm"

# These tests often wait, so more of them can run than there are cores. Some are timed, so no build runs beside them.
# Most of their work is thousands of short runs of kubectl and Helm, which start a quarter faster with this `GOGC`.
phase 'tests on a control plane' env GOGC=800 cargo test --locked --features tool-tests --test cluster -- \
  --test-threads "${RUST_TEST_THREADS:-6}"

phase 'the image and the installs' scripts/check-installs.sh
