# shellcheck shell=bash
# Sourced by the scripts that run checks: timing a phase, and dividing the tests so that each runs once.

# phase TITLE COMMAND...: runs the command, and prints how long it took.
phase() {
  local title=$1 started=$SECONDS status=0
  shift
  echo "=== $title"
  "$@" || status=$?
  local seconds=$((SECONDS - started)) outcome=passed
  [[ $status == 0 ]] || outcome=FAILED
  printf '=== %s: %s in %dm%02ds\n' "$title" "$outcome" $((seconds / 60)) $((seconds % 60))
  return "$status"
}

# test_names ARGUMENT...: the sorted names of the tests that `cargo test ARGUMENT...` selects. The arguments include `--`.
test_names() {
  cargo test --quiet --locked "$@" --list --format terse | sed -n 's/: test$//p' | sort
}

# without LIST OTHER_LIST: the lines of one sorted list that the other lacks. A name that two test binaries share is
# in a list twice, and each line of the other list removes it only once.
without() {
  comm -23 <(echo "$1") <(echo "$2")
}

# The names of the tests in those modules of tests/cli that use a wasm build, directly or through `hosts`, or
# that do more when they have tools.
wasm_test_names() {
  local modules
  modules=$(grep -rlE '\bwasm\(|\bhosts::|HAS_TOOLS' tests/cli | cut -d / -f 3 | sed 's/\.rs$//' | paste -sd '|') &&
    test_names --features tool-tests --test cli -- | grep -E "^($modules)::"
}

# run_tool_tests NAMES: runs the tests with these names, given one to a line.
run_tool_tests() {
  local filters
  mapfile -t filters <<<"$1"
  cargo test --locked --features tool-tests --no-fail-fast --tests -- --exact "${filters[@]}"
}
