#!/bin/bash
# Installs SPIN, Chromium and Open MPI from Debian, and the Python tools and Spot into the given directory.
set -euo pipefail
tools=$1
packages=(spin tcc chromium openmpi-bin libopenmpi-dev libclang-dev procps)
if ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
    apt-get update -qq
    apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
fi
python3 -m venv "$tools/python"
"$tools/python/bin/pip" install --quiet --disable-pip-version-check ruff mypy playwright
if [ ! -x "$tools/spot/bin/ltlcross" ]; then
    micromamba create --quiet --yes --prefix "$tools/spot" --channel conda-forge spot
fi
