name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  make:
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test, test-dist, dist]
    runs-on: ubuntu-latest
    timeout-minutes: 90
    # The make targets install Debian's packages, and the tests make namespaces of their own.
    container:
      image: golang:1.26-bookworm
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache
            /go/pkg/mod
          key: ${{ matrix.target }}-${{ hashFiles('go.sum', 'scripts/*') }}
          restore-keys: ${{ matrix.target }}-
      - run: git config --global --add safe.directory '*' && apt-get update
      - if: github.ref_type == 'tag' && matrix.target == 'dist'
        run: echo "TAG=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
      - run: make ${{ matrix.target }}
      - if: matrix.target == 'dist'
        uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/

  release:
    if: github.ref_type == 'tag'
    needs: make
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
