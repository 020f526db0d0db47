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
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # bench-check builds the base commit
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements.lock
      - name: Restore text8
        uses: actions/cache@v4
        with:
          path: ~/.cache/claimcube/corpus
          key: text8-12000000
      # Cells are keyed on their own code, so the latest cache is always safe to start from.
      - name: Restore the cells
        uses: actions/cache/restore@v4
        with:
          path: ~/.cache/claimcube/cells-*
          key: cells-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: cells-
      - run: make lint test
      - name: Check the claims
        shell: bash
        run: .venv/bin/claimcube check --markdown | tee -a "$GITHUB_STEP_SUMMARY"
      - name: Keep the cells, whatever the verdict
        if: always()
        uses: actions/cache/save@v4
        with:
          path: ~/.cache/claimcube/cells-*
          key: cells-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Check the speed
        if: github.event_name == 'pull_request'
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: make bench-check
