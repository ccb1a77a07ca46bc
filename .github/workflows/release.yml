name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  binary:
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: macos-15, target: x86_64-apple-darwin }
          - { os: windows-2025, target: x86_64-pc-windows-msvc, suffix: .exe }
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
      SUFFIX: ${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && rustup default stable && rustup target add "$TARGET"
      - run: cargo build --locked --release --package krm-teardown --target "$TARGET"
      - run: tar -czf "krm-teardown-$TARGET.tar.gz" LICENSE -C "target/$TARGET/release" "krm-teardown$SUFFIX"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: krm-teardown-*.tar.gz

  wasm-and-image:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && rustup default stable && rustup target add wasm32-unknown-unknown
      - name: Check that the tag is the workspace's version
        run: test "$GITHUB_REF_NAME" = "v$(cargo pkgid --package krm-teardown | sed 's/.*[#@]//')"
      - run: cargo package --locked --workspace
      - run: wasm/build.sh && packaging/image.sh
      - run: |
          mkdir dist
          cp target/wasm/krm-teardown.kpt.wasm dist
          cp target/image/krm-teardown.tar dist/krm-teardown-image.tar
          npm pack --pack-destination dist ./target/wasm/npm
          target/image/build/release/krm-teardown schema >dist/schema.json
      - uses: actions/upload-artifact@v4
        with:
          name: wasm-and-image
          path: dist

  publish:
    needs: [binary, wasm-and-image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: |
          sums=$(sha256sum -- *)
          echo "$sums" >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
