#!/bin/bash
# Checks a binary against the shared corpora.
set -euo pipefail
lariat=$(realpath "$1")
shared=$2
for corpus in corners promela beem kripke; do
    python3 "$shared/tools/conform.py" "$shared/corpus/$corpus/expected.tsv" --lariat "$lariat"
done
python3 "$shared/tools/run_cases.py" "$shared/corpus/faults/cases.tsv" --group verdicts --lariat "$lariat"
python3 "$shared/tools/run_cases.py" "$shared/corpus/stored/cases.tsv" --lariat "$lariat"
python3 ci/trails.py "$lariat" "$shared"/corpus/{corners,promela,beem,kripke}/expected.tsv
python3 ci/lassos.py "$lariat" --count 200
python3 ci/batch_corpus.py "$lariat" "$shared/corpus/promela/expected.tsv"
python3 ci/page.py "$lariat"
python3 ci/claims_corpus.py "$lariat" "$shared/corpus/uml"
python3 ci/claims_against_spin.py "$lariat" "$shared/corpus/uml"
