#!/usr/bin/env bash
# Assembles target/image/krm-teardown.tar, which `docker load` and `crane push` take. It needs no container runtime.
set -euo pipefail
cd "$(dirname "$0")/.."

target=$(rustc -vV | sed -n 's/^host: //p')
case $target in
  x86_64-*-linux-*) architecture=amd64 ;;
  aarch64-*-linux-*) architecture=arm64 ;;
  *) echo "error: the image is built on Linux, not on $target" >&2 && exit 1 ;;
esac
out=target/image
cargo rustc --quiet --locked --release --bin krm-teardown --target-dir "$out/build" -- -Ctarget-feature=+crt-static

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/root/etc"
install -m 755 "$out/build/release/krm-teardown" "$work/root"
# kpt and kustomize run a function as `nobody`, by name.
echo 'nobody:x:65534:65534:nobody:/:/sbin/nologin' >"$work/root/etc/passwd"
pack=(tar --create --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner '--mode=u=rwX,go=rX')
"${pack[@]}" --file "$work/layer.tar" --directory "$work/root" etc krm-teardown

cat >"$work/config.json" <<EOF
{"architecture": "$architecture", "os": "linux",
 "config": {"User": "65534:65534", "Entrypoint": ["/krm-teardown"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <"$work/layer.tar" | cut -d ' ' -f 1)"]}}
EOF
echo '[{"Config": "config.json", "RepoTags": ["krm-teardown:latest"], "Layers": ["layer.tar"]}]' >"$work/manifest.json"
"${pack[@]}" --file "$out/krm-teardown.tar" --directory "$work" config.json layer.tar manifest.json
echo "wrote $out/krm-teardown.tar"
