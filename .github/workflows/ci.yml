name: ci
on: [push, pull_request]
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      # PyPI's torch brings gigabytes of CUDA. Of equal versions, pip prefers the one with +cpu.
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
          cache: pip
          cache-dependency-path: constraints.txt
      # Compiled code is kept under a digest of its source, so an older cache is safe to restore.
      - uses: actions/cache@v6
        with:
          path: ~/.cache/routebench
          key: routebench-${{ hashFiles('constraints.txt') }}-${{ hashFiles('routebench/**/*.py', 'baselines/**/*.py') }}
          restore-keys: routebench-${{ hashFiles('constraints.txt') }}-
      - run: make compile lint gate test
