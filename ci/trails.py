#!/usr/bin/env python3
"""Save the trail of every violated row of some tables, and require that it replays with exit 1.

    ci/trails.py target/release/lariat ../shared/corpus/*/expected.tsv

Each row is tried with and without reduction. Tables without verdicts are skipped.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

TIMEOUT_SECONDS = 120


def list_violated_rows(table: Path) -> Iterator[tuple[Path, list[str]]]:
    """Yield the model of each violated row, and the options that select its property."""
    with table.open(newline="", encoding="utf-8") as rows:
        for row in csv.DictReader(rows, delimiter="\t", quoting=csv.QUOTE_NONE):
            if row.get("verdict", "").startswith("violated"):
                check = row["check"].removesuffix(":fair")
                options = ["--ltl", row["formula"]] if check == "formula" else ["--property", check]
                yield table.parent / row["model"], options + ["--fair"] * (check != row["check"])


def check_replay(lariat: Path, model: Path, options: list[str]) -> str | None:
    """Return an error message unless `check` with `options` saves a trail that replays."""
    with tempfile.TemporaryDirectory() as directory:
        trail = str(Path(directory, "trail.json"))
        for subcommand, arguments in (("check", [*options, "--trail", trail]), ("replay", [trail])):
            command = [str(lariat), subcommand, str(model), *arguments]
            try:
                result = subprocess.run(
                    command, capture_output=True, timeout=TIMEOUT_SECONDS, check=False
                )
            except subprocess.TimeoutExpired:
                return f"{subcommand} timed out after {TIMEOUT_SECONDS} s"
            if result.returncode != 1:
                message = result.stderr.decode(errors="replace").strip()[-300:]
                return f"{subcommand} exits {result.returncode}: {message}"
        return None if result.stdout.endswith(b": violated\n") else "replay finds another violation"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lariat", type=Path)
    parser.add_argument("tables", type=Path, nargs="+")
    args = parser.parse_args()
    rows = [row for table in args.tables for row in list_violated_rows(table)]
    failure_count = 0
    for model, options in rows:
        for check_options in (options, [*options, "--no-reduce"]):
            if error := check_replay(args.lariat.resolve(), model, check_options):
                failure_count += 1
                print(model, *check_options, error, flush=True)
    print(f"{len(rows)} violated rows, {2 * len(rows) - failure_count} trails replayed, {failure_count} failed")
    return 0 if rows and not failure_count else 1


if __name__ == "__main__":
    sys.exit(main())
