#!/usr/bin/env bash
# Installs what the tests need, and links it all into one folder.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/tools.sh
source scripts/tools.sh

need_debian bubblewrap busybox-static g++ git openssl time
# Ubuntu has no such package, so a chromium on the PATH counts.
command -v chromium >/dev/null || need_debian chromium
need_conda kube etcd=3.4.16 kubernetes-server=1.34.3 kubernetes-client=1.34.3 kubernetes-helm=4.2.0 kustomize=5.8.1 \
  flux=2.8.8 go-yq=4.53.2 crane=0.21.6 actionlint=1.7.12 shellcheck=0.11.0 pre-commit=4.6.0
need_conda helm3 kubernetes-helm=3.19.0
need_conda helmfile helmfile=1.5.2
need_node

system_tools=(bwrap busybox chromium node npm)
if have_or_install kpt google-cloud-cli-kpt; then
  system_tools+=(kpt)
else
  echo 'warning: neither apt nor conda-forge offers kpt here, so the tests that need it will fail.' >&2
  echo 'Install it as https://kpt.dev/installation/ says, and run this again.' >&2
fi

mkdir -p "$tools/bin"
for name in etcd kube-apiserver kube-controller-manager kubectl helm kustomize flux yq crane actionlint shellcheck pre-commit; do
  ln -sf "$tools/kube/bin/$name" "$tools/bin/$name"
done
ln -sf "$tools/kube/bin/helm" "$tools/bin/helm4"
ln -sf "$tools/helm3/bin/helm" "$tools/bin/helm3"
ln -sf "$tools/helmfile/bin/helmfile" "$tools/bin/helmfile"
for name in "${system_tools[@]}"; do
  found=$(command -v "$name")
  [[ $found == "$tools/bin/$name" ]] || ln -sf "$found" "$tools/bin/$name"
done
