name: Checks

on: pull_request

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          # The install checks clone this checkout.
          fetch-depth: 0
          persist-credentials: false
      - name: Install the oldest supported Rust
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --component clippy,rustfmt --target wasm32-unknown-unknown
          rustup default "$version"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Install kpt
        run: |
          gh release download v1.0.0-beta.56 --repo kptdev/kpt --pattern kpt_linux_amd64 --dir "$RUNNER_TEMP"
          sudo install "$RUNNER_TEMP/kpt_linux_amd64" /usr/local/bin/kpt
        env:
          GH_TOKEN: ${{ github.token }}
      - name: Allow the user namespaces in which bubblewrap runs the Jobs
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
