name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    # The tests start Slurm and Kubernetes in namespaces and cgroups of their own.
    container:
      image: debian:12
      options: --privileged --cgroupns=host --init --volume /tmp
    env:
      XDG_CACHE_HOME: /cache
    steps:
      - run: apt-get update -q && apt-get install -qy --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - uses: actions/cache@v4
        with:
          path: |
            /cache/xrun/ccache
            /cache/xrun/tidy
          key: build-${{ github.sha }}
          restore-keys: build-
      - run: .ci/run
