# Copy this to .github/workflows/, and set the variable KRM_TEARDOWN_REPOSITORY to this project's git URL.
name: Delete hooks

on: [push, pull_request]

permissions:
  contents: read
  security-events: write

jobs:
  lint:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - run: cargo install --locked --git "$REPOSITORY"
        env:
          REPOSITORY: ${{ vars.KRM_TEARDOWN_REPOSITORY }}
      - run: krm-teardown lint . --format sarif >hooks.sarif
      - if: ${{ !cancelled() }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: hooks.sarif
