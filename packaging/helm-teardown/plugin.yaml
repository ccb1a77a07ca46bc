# The one format that both Helm 3 and Helm 4 load.
name: teardown
version: 0.2.0
usage: see what an uninstall will take, uninstall cleanly, and find what was left
description: Runs krm-teardown, which must be on the PATH.
platformCommand:
  - command: ${HELM_PLUGIN_DIR}/teardown.sh
