name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Make room for PyTorch
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - name: Install nf-test
        run: |
          mkdir -p "$HOME/.local/bin"
          cd "$HOME/.local/bin"
          curl -fsSL https://get.nf-test.com | bash -s 0.9.5
          test -x nf-test
          pwd >> "$GITHUB_PATH"
      - run: make test-all

  # `make test-all` runs the pipeline on 24.10, the oldest release that it supports.
  newest-nextflow:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Make room for PyTorch
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - run: make test-setup
      - uses: nf-core/setup-nextflow@v2
        with:
          version: latest-stable
      - run: nextflow lint main.nf nextflow.config modules conf
      - name: Run the pipeline's tests
        run: POREMARK_TEST_NEXTFLOW=$(command -v nextflow) NXF_ANSI_LOG=false .venv/bin/pytest tests/pipeline
