#!/usr/bin/env bash
# The quick gate: the linters, and the tests that need neither a control plane nor a wasm build.
# Usage: scripts/check.sh [--skip-cargo-test], where the flag is for a caller that has just run `cargo test`.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/tools.sh
source scripts/tools.sh
# shellcheck source=scripts/phases.sh
source scripts/phases.sh

case $* in
  '') phase 'tests that need only Rust' cargo test --locked ;;
  --skip-cargo-test) ;;
  *) echo 'usage: scripts/check.sh [--skip-cargo-test]' >&2 && exit 2 ;;
esac

phase 'install the tools' scripts/install-tools.sh
PATH=$tools/bin:$PATH

phase rustfmt cargo fmt --all --check
mapfile -t shell_files < <(git ls-files --cached --others --exclude-standard '*.sh' .ci/run)
phase shellcheck shellcheck --external-sources "${shell_files[@]}"
phase actionlint actionlint .github/workflows/*.yml docs/guide/examples/*.yml
# Both runs select the same packages, so the second checks only the root package and its dependents again.
clippy=(cargo clippy --quiet --locked --workspace --all-targets)
phase 'clippy with tool-tests' "${clippy[@]}" --features tool-tests -- --deny warnings
phase 'clippy without tool-tests' "${clippy[@]}" -- --deny warnings

# A test runs here unless it is known to run elsewhere, so a new one cannot be left out.
phase 'build the tests that need tools' cargo test --quiet --locked --features tool-tests --tests --no-run
tool_free=$(test_names --tests --)
ignored=$(test_names --tests -- --ignored)
on_control_plane=$(test_names --features tool-tests --test cluster --)
with_wasm=$(wasm_test_names)
names=$(test_names --features tool-tests --tests --)
names=$(without "$names" "$(without "$tool_free" "$ignored")")
names=$(without "$names" "$on_control_plane")
names=$(without "$names" "$with_wasm")
phase 'tests that need tools' run_tool_tests "$names"
