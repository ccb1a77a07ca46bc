#!/usr/bin/env bash
# Usage: fuzz/run.sh yaml|kubectl|shell|fixer SECONDS. What it finds is written to target/fuzz/found/.
set -euo pipefail
cd "$(dirname "$0")/.."

host=$(rustc -vV | sed -n 's/^host: //p')
coverage=-Cllvm-args=-sanitizer-coverage
RUSTFLAGS="--cfg=fuzzing -Cpasses=sancov-module $coverage-level=4 $coverage-inline-8bit-counters $coverage-pc-table -Coverflow-checks" \
  CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_RELEASE_OPT_LEVEL=1 \
  cargo build --quiet --release --target "$host" --target-dir target/fuzz --package krm-teardown-fuzz --example fuzz

corpus=target/fuzz/corpus/$1
mkdir -p "$corpus" target/fuzz/found
case $1 in
  yaml) cp --backup=numbered testdata/lint-cases/clean.yaml testdata/*/{teardown,manifests}.yaml crates/yaml/src/parse/samples/* "$corpus" ;;
  fixer) cp testdata/lint-cases/* "$corpus" ;;
  shell) cp crates/generate/src/runtime/{select,calls,guards}.sh "$corpus" ;;
esac
# The rules' own cases are good scripts and command lines.
grep -hoE '"[^"]*kubectl [^"]*"' crates/lint/src/rules/*.rs | sed 's/^"//; s/"$//' | split --lines 1 - "$corpus/case-"
[[ $1 != kubectl ]] || sed -i 's/^.*kubectl //' "$corpus"/case-*

FUZZ_TARGET=$1 "target/fuzz/$host/release/examples/fuzz" "$corpus" -max_total_time="$2" -timeout=10 -max_len=4096 \
  -fork=1 -ignore_crashes=1 -ignore_timeouts=1 -artifact_prefix="target/fuzz/found/$1-"
