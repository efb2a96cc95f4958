#!/bin/bash
# Checks a binary against SPIN and Spot on generated input.
set -euo pipefail
lariat=$(realpath "$1")
python3 ci/against_spin.py "$lariat" --count 50
python3 ci/against_spin.py "$lariat" --count 198 --openers
python3 ci/ltlcross.py "$lariat" 100
