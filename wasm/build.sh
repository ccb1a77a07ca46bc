#!/usr/bin/env bash
# Writes target/wasm/krm-teardown.kpt.wasm and the npm package target/wasm/npm/.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/tools.sh
source scripts/tools.sh

need_wasm_rust
need_npm typescript typescript@5.9 @types/node@20

out=target/wasm
built=$out/build/wasm32-unknown-unknown/wasm

# One command for both, so that they share their dependencies and are linked side by side.
"${wasm_cargo[@]}" build --quiet --locked --profile wasm --target wasm32-unknown-unknown --target-dir "$out/build" \
  --package krm-teardown-js --package krm-teardown-kpt
cp "$built/krm_teardown_kpt.wasm" "$out/krm-teardown.kpt.wasm"

rm -rf "$out/npm"
cp -R wasm/js/package "$out/npm"
cp LICENSE README.md "$out/npm"
cargo run --quiet --locked --package krm-teardown-bindgen --example bindgen -- "$built/krm_teardown_js.wasm" "$out/npm"

# Checks the JSDoc types, and writes the package's declarations from them.
tsc=("$tools/typescript/node_modules/.bin/tsc" --allowJs --checkJs --strict --module nodenext --target es2022
  --lib 'esnext,dom' --typeRoots "$tools/typescript/node_modules/@types" --types node)
"${tsc[@]}" --noEmit "$out"/npm/{bin/krm-teardown,node,browser}.js
"${tsc[@]}" --declaration --emitDeclarationOnly "$out/npm/api.js"

echo "wrote $out/krm-teardown.kpt.wasm and $out/npm/"
