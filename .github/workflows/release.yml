name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  binaries:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 && rustup default 1.95
      - run: cargo test --locked
      - run: |
          RUSTFLAGS='-C target-feature=+crt-static' cargo build --release --target "$TARGET" --locked -p gke-latch
          test "$("target/$TARGET/release/gke-latch" --version)" = "gke-latch ${GITHUB_REF_NAME#v}"
          tar -czf "gke-latch-$TARGET.tar.gz" LICENSE -C "target/$TARGET/release" gke-latch
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: gke-latch-*.tar.gz

  publish:
    needs: binaries
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Publish the image to this repository's packages
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME"
          docker build --tag "$image" .
          docker run --rm "$image" --version
          echo "$GH_TOKEN" | docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
          docker push "$image"
      - name: Publish the binaries
        run: |
          sha256sum gke-latch-*.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes gke-latch-*.tar.gz SHA256SUMS
