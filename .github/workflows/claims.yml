name: claims

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # bench-check needs the base commit
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements.lock
      - name: Restore text8
        uses: actions/cache@v6
        with:
          path: ~/.cache/claimcube/corpus
          key: text8-12000000
      # A cell is reused only if all that it used is unchanged, so the latest cache is always safe to start from.
      - name: Restore the cells
        uses: actions/cache/restore@v6
        with:
          path: ~/.cache/claimcube/*.sqlite*
          key: cells-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: cells-
      - run: make lint test
      - name: Check the claims
        shell: bash
        run: make --silent check ARGS=--markdown | tee -a "$GITHUB_STEP_SUMMARY"
      - name: Keep the cells, whatever the verdict
        if: always()
        uses: actions/cache/save@v6
        with:
          path: ~/.cache/claimcube/*.sqlite*
          key: cells-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Check the speed
        if: github.event_name == 'pull_request'
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: make bench-check

  engine-on-macos:
    runs-on: macos-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.14"
          cache: pip
          cache-dependency-path: requirements.lock
      - run: make test ARGS=tests/engine
