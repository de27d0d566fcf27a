# A tag such as v0.1.0 publishes what `cargo xtask dist` packs. docs/install.md names the variables and secrets.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install --yes musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"
      - run: cargo xtask dist --build-only
      - name: The program runs, and has the tag's version
        run: for it in target/dist/refit-*; do test "$("$it" --version)" = "refit ${GITHUB_REF_NAME#v}"; done
      - uses: actions/upload-artifact@v4
        with: { name: "${{ matrix.target }}", path: target/dist/refit-* }

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      IMAGE: ${{ vars.IMAGE_REPOSITORY }}
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: actions/download-artifact@v4
        with: { path: programs, merge-multiple: true }
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Pack
        run: |
          chmod +x programs/*
          cargo xtask dist --programs programs --image "${IMAGE:?set the variable IMAGE_REPOSITORY}" \
            --url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - name: Push one image for both architectures
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
          name=$IMAGE:${GITHUB_REF_NAME#v}
          for arch in amd64 arm64; do
            programs/refit-linux-amd64 image "$name-$arch" --program "$arch=programs/refit-linux-$arch" --push
          done
          docker buildx imagetools create --tag "$name" "$name-amd64" "$name-arm64"
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" target/dist/* --draft --verify-tag --generate-notes
