"""The command lines of the cases that the other claims_*.py scripts run."""

import json
import subprocess
from pathlib import Path
from typing import Any

MODELS = Path(__file__).resolve().parent.parent / "models" / "uml"
OWN_CASES = ["loan", "scholarship", "delivery", "lift", "servo"]
EDITIONS = ["faulty", "corrected"]


def build_case_arguments(case: str, edition: str, language: str) -> list[str]:
    directory = MODELS / case
    glossary = directory / "glossary.txt"
    return [
        str(directory / f"{edition}.puml"),
        f"--requirements={directory / f'requirements.{language}.md'}",
        f"--data={directory / 'synthetic.csv'}",
        *([f"--glossary={glossary}"] if glossary.exists() else []),
    ]


def list_corpus_models(corpus: Path) -> list[Path]:
    rows = (corpus / "expected.tsv").read_text().splitlines()[1:]
    return [corpus / name for name in dict.fromkeys(row.split("\t")[0] for row in rows)]


def run_claims(
    lariat: Path, *arguments: str | Path, statuses: tuple[int, ...] = (0, 1)
) -> dict[str, Any]:
    """Return the JSON report of `lariat claims`, whose exit status must be in `statuses`."""
    command = [lariat, "claims", "--json", *arguments]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode not in statuses:
        raise SystemExit(
            f"{' '.join(map(str, command))}: status {process.returncode}\n{process.stderr}"
        )
    report: dict[str, Any] = json.loads(process.stdout)
    return report
