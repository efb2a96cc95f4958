#!/usr/bin/env python3
"""Give SPIN the Promela that `lariat claims` exports, and compare the verdict of each claim.

Needs spin and gcc. Covers our own cases, the test models and, if given, a corpus.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from claims_cases import (
    EDITIONS,
    MODELS,
    OWN_CASES,
    build_case_arguments,
    list_corpus_models,
    run_claims,
)

TEST_MODELS = MODELS.parent.parent / "tests" / "models" / "uml"


def run_command(directory: str, *command: str) -> str:
    process = subprocess.run(
        command, cwd=directory, capture_output=True, text=True, check=False
    )
    if process.returncode:
        raise SystemExit(f"{' '.join(command)}: {process.stdout}{process.stderr}")
    return process.stdout


def get_spin_verdict(directory: str, claim: str) -> str:
    output = run_command(
        directory, "./pan", "-a", "-f", "-n", "-m100000", "-w18", "-N", claim
    )
    if re.search(r"too small|out of memory|assertion violated \(fault", output):
        return "undecided"
    return "holds" if "errors: 0" in output else "violated"


def compare_verdicts(lariat: Path, arguments: list[str]) -> tuple[int, int]:
    """Return the claim count for `arguments`, and the count of differing verdicts."""
    with tempfile.TemporaryDirectory() as directory:
        report = run_claims(lariat, *arguments, f"--promela={directory}/model.pml")
        run_command(directory, "spin", "-a", "model.pml")
        run_command(
            directory,
            "gcc",
            "-O0",
            "-w",
            "-DNOREDUCE",
            "-DNFAIR=4",
            "pan.c",
            "-o",
            "pan",
        )
        differing = 0
        for claim in report["claims"]:
            reference = get_spin_verdict(directory, claim["name"])
            if reference != claim["verdict"]:
                differing += 1
                print(
                    f"{arguments[0]}: {claim['name']} {claim['verdict']}, but SPIN: {reference}"
                )
        return len(report["claims"]), differing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lariat", type=Path)
    parser.add_argument("corpus", type=Path, nargs="?")
    parser.add_argument(
        "--only", default="", help="text that a model's path must contain"
    )
    args = parser.parse_args()
    cases = [
        build_case_arguments(case, edition, "en")
        for case in OWN_CASES
        for edition in EDITIONS
    ]
    for model in sorted(TEST_MODELS.glob("*uml")):
        requirements = model.with_suffix(".md")
        options = [f"--requirements={requirements}"] if requirements.exists() else []
        cases.append([str(model), *options])
    cases += (
        [[str(model)] for model in list_corpus_models(args.corpus)]
        if args.corpus
        else []
    )
    counts = [
        compare_verdicts(args.lariat, case) for case in cases if args.only in case[0]
    ]
    total, differing = (sum(column) for column in zip(*counts))
    print(f"{len(counts)} models, {total} claims, {differing} differ")
    sys.exit(differing > 0)


if __name__ == "__main__":
    main()
