name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
    # .ci/run installs Debian's packages, as root.
    container:
      image: python:${{ matrix.python }}-bookworm
      options: --init # reaps the orphans of processes that tests kill
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the upgrade tests run the last release from the history
          persist-credentials: false
      - name: Let git read a checkout that root does not own
        run: chown -R root "$GITHUB_WORKSPACE"
      - run: .ci/run
