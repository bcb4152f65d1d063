name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  everything:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install torch without CUDA
        run: |
          python -m venv .venv
          .venv/bin/pip install uv
          .venv/bin/uv pip install --torch-backend cpu -c requirements.txt torch
      - run: make test

  quick:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: windows-latest, versions: highest }
          - { os: macos-latest, versions: highest }
          - { os: ubuntu-latest, versions: lowest-direct } # the floors of pyproject.toml
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install uv pytest hypothesis nbval
      - run: uv pip install --system --torch-backend cpu --resolution ${{ matrix.versions }} -e .
      - run: pytest tests/models tests/training tests/formats tests/cli tests/experiments/test_download.py
