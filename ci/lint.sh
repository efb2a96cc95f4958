#!/bin/bash
set -euo pipefail
cargo fmt --all --check
# The release profile does not optimise macros and build scripts, which saves time.
cargo clippy --release --all-targets --all-features -- -D warnings
python3 ci/imports.py
python3 ci/mutate_reduction.py --check-fragments
ruff check --no-cache ci
mypy --strict --cache-dir target/mypy ci
