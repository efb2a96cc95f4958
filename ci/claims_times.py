#!/usr/bin/env python3
"""Time `lariat claims`, and print the tables of results/claims.md. Each time is a median."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from claims_cases import (
    EDITIONS,
    OWN_CASES,
    build_case_arguments,
    list_corpus_models,
    run_claims,
)


def generate_design(inputs: int, scored: bool) -> str:
    """Return a design whose decision needs all `inputs`, or half of them if `scored`."""
    names = [f"x{index}" for index in range(inputs)]
    lines = ["@startuml", "class Gate {", *(f"{name} : boolean" for name in names)]
    lines += ["/score : int", "/granted : boolean", "}"]
    lines += [
        "note top of Gate : protectedData = x0, senDecisions = granted",
        "@enduml",
    ]
    lines += ["@startuml Gate", "[*] --> S0"]
    for index, name in enumerate(names):
        lines.append(f"S{index} --> S{index + 1} : [{name}]" + " / score++" * scored)
        lines.append(f"S{index} --> {f'S{index + 1}' if scored else '[*]'} : [else]")
    guard = f"[score >= {inputs // 2}]" * scored
    return "\n".join(
        [*lines, f"S{inputs} --> [*] : {guard} / granted = true", "@enduml"]
    )


def measure_times(
    lariat: Path, repeats: int, *arguments: str | Path
) -> tuple[dict[str, Any], list[str]]:
    """Return the report, and the median generation and process times in seconds."""
    generate, total = [], []
    for _ in range(repeats):
        started = time.perf_counter()
        report = run_claims(lariat, *arguments)
        total.append(time.perf_counter() - started)
        generate.append(report["seconds"]["generate"])
    return report, [f"{statistics.median(times):.3f}" for times in (generate, total)]


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def print_header(*names: str) -> None:
    print()
    print_row(*names, "claims", "result", "generate (s)", "total (s)")
    print_row(*["---"] * (len(names) + 4))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lariat", type=Path)
    parser.add_argument("corpus", type=Path, nargs="?")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    elements = [
        "classes",
        "attributes",
        "operations",
        "signals",
        "states",
        "transitions",
    ]
    print_header("case", "edition", "language", *elements)
    for case in OWN_CASES:
        for edition, language in zip(EDITIONS, ["zh", "en"]):
            report, times = measure_times(
                args.lariat,
                args.repeats,
                *build_case_arguments(case, edition, language),
            )
            counts = [report["elements"][name] for name in elements]
            print_row(
                case,
                edition,
                language,
                *counts,
                len(report["claims"]),
                report["verdict"],
                *times,
            )

    print_header("model", "inputs", "states searched")
    with tempfile.TemporaryDirectory() as directory:
        models = list_corpus_models(args.corpus) if args.corpus else []
        cases = [
            [str(model), f"--data={model.parent / 'data.xlsx'}"] for model in models
        ]
        for name, scored in (("all-of-20.puml", False), ("score-of-20.puml", True)):
            Path(directory, name).write_text(generate_design(20, scored))
            cases.append([f"{directory}/{name}"])
        for arguments in cases:
            report, times = measure_times(args.lariat, args.repeats, *arguments)
            counts = [len(report["inputs"]), report["states"], len(report["claims"])]
            print_row(Path(arguments[0]).name, *counts, report["verdict"], *times)


if __name__ == "__main__":
    main()
