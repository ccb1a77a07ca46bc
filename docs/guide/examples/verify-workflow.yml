# Copy this to .github/workflows/, set the variable KRM_TEARDOWN_REPOSITORY to this project's git URL, and put in your
# chart's path. This workflow has been checked with actionlint, but has not been run.
name: Uninstall

on: [push, pull_request]

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - run: cargo install --locked --git "$REPOSITORY"
        env:
          REPOSITORY: ${{ vars.KRM_TEARDOWN_REPOSITORY }}
      - uses: helm/kind-action@v1
        with:
          cluster_name: teardown
          wait: 120s
      - run: krm-teardown verify charts/shop --context kind-teardown
