#!/usr/bin/env python3
"""Measures the cost of traces, fairness, idle reduction and many threads,
the time to a verdict on small models and to an early violation, and LTL with both tools' reductions.
"""

import argparse
import csv
import json
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

LIVENESS_FORMULA = "[]<>(P_0@CS || P_1@CS || P_2@CS || P_3@CS)"
# Each holds with and without fairness. The number is the depth of SPIN's search.
FAIRNESS_CASES = [
    ("beem/peterson/peterson.4.pm", LIVENESS_FORMULA, 2_000_000),
    ("beem/lamport/lamport.5.pm", LIVENESS_FORMULA, 2_000_000),
    ("promela/spins/brp/brp.prm", "[]((checknow == 1) -> <>(checknow == 0))", 3_000_000),
]
REDUCTION_CASES = [
    ("promela/spins/Tests/peterson4", "[]<>(ncrit == 1)", 1_000_000),
    ("promela/spins/brp/brp.prm", "[]((checknow == 1) -> <>(checknow == 0))", 1_000_000),
    ("beem/peterson/peterson.4.pm", LIVENESS_FORMULA, 1_000_000),
]


class CommandTiming(NamedTuple):
    seconds: float
    peak: int
    output: str


def run_command(command: list[str], directory: str = ".", repeats: int = 1) -> CommandTiming:
    """Runs `command` in `directory` `repeats` times, and returns the fastest run."""
    runs = []
    for _ in range(repeats):
        started = time.perf_counter()
        timed = ["/usr/bin/time", "-q", "-f", "%M", *command]
        measured = subprocess.run(timed, cwd=directory, capture_output=True, text=True, check=False)
        runs.append(CommandTiming(time.perf_counter() - started, int(measured.stderr.split()[-1]), measured.stdout))
    return min(runs)


def read_table(table: Path) -> list[dict[str, str]]:
    with table.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def run_pan(model: Path, formula: str, depth: int, full: bool, directory: str) -> CommandTiming:
    """Returns SPIN's search of `model` for `formula`: unreduced and fair if `full`, and otherwise with its defaults."""
    Path(directory, "model.pml").write_text(f'#include "{model}"\nltl raced {{ {formula} }}\n')
    run_command(["spin", *["-o1", "-o2", "-o3"] * full, "-a", "model.pml"], directory)
    defines = ["-DNOREDUCE", "-DNFAIR=3"] if full else ["-DNOFAIR"]
    run_command(["gcc", "-O2", "-DMEMLIM=12000", *defines, "pan.c", "-o", "pan"], directory)
    measured = run_command(["./pan", "-n", "-a", "-N", "raced", f"-m{depth}", *["-f"] * full], directory)
    assert "errors: 0" in measured.output and "too small" not in measured.output, measured.output
    return measured


def measure_traces(lariat: str, corpus: Path) -> None:
    for row in (row for row in read_table(corpus / "race.tsv") if row["mode"] == "full"):
        model = str(corpus / row["model"])
        check = run_command(
            [lariat, "check", model, "--property", "safety", "--no-reduce", "--json"], repeats=3
        )
        if '"holds"' in check.output:
            ratio = check.seconds / run_command([lariat, "explore", model], repeats=3).seconds
            print(f"{Path(model).name}: check takes {ratio:.2f} of the time of explore")


def measure_threads(lariat: str, corpus: Path) -> None:
    for name in ["beem/lamport/lamport.6.pm", "beem/hanoi/hanoi.3.pm", "promela/spins/brp/brp.prm"]:
        two, many = (
            run_command([lariat, "explore", str(corpus / name), "--threads", item], repeats=2)
            for item in ("2", "16")
        )
        print(
            f"{Path(name).name}: 16 threads take {many.seconds / two.seconds:.2f} of the time of 2"
        )


def measure_idle_reduction(lariat: str, corpus: Path) -> None:
    for name in [
        "hanoi/hanoi.3.dve",
        "elevator2/elevator2.3.dve",
        "../promela/spins/phils/philo.pml",
    ]:
        command = [lariat, "explore", str(corpus / "beem" / name), "--json"]
        full, reduced = (run_command(command + item, repeats=3) for item in ([], ["--reduce"]))
        counts = [json.loads(item.output)["states"] for item in (reduced, full)]
        print(
            f"{name}: {counts[0] / counts[1]:.2f} of the states in {reduced.seconds / full.seconds:.2f} of the time"
        )


def measure_small_models(lariat: str, corpus: Path) -> None:
    """Times every fifth small model of `corpus`, as SPIN takes seconds for each."""
    table = read_table(corpus / "promela/expected.tsv")
    models = [
        row["model"]
        for row in table
        if row["check"] == "safety" and row["states"].isdigit() and int(row["states"]) < 10_000
    ]
    ratios = []
    for name in models[::5]:
        with tempfile.TemporaryDirectory() as directory:
            Path(directory, "model.pml").write_text(f'#include "{corpus / "promela" / name}"\n')
            steps = [
                ["spin", "-a", "model.pml"],
                ["gcc", "-O2", "-DSAFETY", "-DNOCLAIM", "pan.c", "-o", "pan"],
                ["./pan"],
            ]
            spin = sum(run_command(step, directory).seconds for step in steps)
            ratios.append(
                spin / run_command([lariat, "check", "model.pml", "--property", "safety"], directory).seconds
            )
    print(
        f"{len(ratios)} small models: a median of {statistics.median(ratios):.0f} times as fast, and at least {min(ratios):.0f}"
    )


def measure_early_violations(lariat: str, corpus: Path) -> None:
    for formula in ["[] (P_0.wait -> <> P_0.CS)", "[]<>P_0.NCS -> []<>P_1.CS", "[] !P_4.CS"]:
        measured = run_command(
            [
                lariat,
                "check",
                str(corpus / "beem/peterson/peterson.7.dve"),
                "--ltl",
                formula,
                "--no-reduce",
                "--json",
            ]
        )
        print(
            f"{formula}: {json.loads(measured.output)['results'][0]['verdict']} in {measured.seconds:.2f} s"
        )


def measure_fairness(lariat: str, corpus: Path) -> None:
    for name, formula, depth in FAIRNESS_CASES:
        command = [lariat, "check", str(corpus / name), "--ltl", formula, "--no-reduce", "--json"]
        plain, fair = (run_command(command + item, repeats=2) for item in ([], ["--fair"]))
        assert '"holds"' in plain.output and '"holds"' in fair.output
        with tempfile.TemporaryDirectory() as directory:
            spin = run_pan(corpus / name, formula, depth, True, directory)
        costs = f"{fair.seconds / plain.seconds:.2f} of the time and {fair.peak / plain.peak:.2f} of the memory"
        print(
            f"{Path(name).name}: --fair takes {costs}, and is {spin.seconds / fair.seconds:.1f} times as fast as pan -a -f"
        )


def measure_reduced_ltl(lariat: str, corpus: Path) -> None:
    for name, formula, depth in REDUCTION_CASES:
        lariat_run = run_command([lariat, "check", str(corpus / name), "--ltl", formula, "--json"], repeats=2)
        with tempfile.TemporaryDirectory() as directory:
            spin = run_pan(corpus / name, formula, depth, False, directory)
        result, stored = (
            json.loads(lariat_run.output)["results"][0],
            re.findall(r"(\d+) states, stored", spin.output)[0],
        )
        counts = f"{result['states']:,} states against {int(stored):,}"
        print(
            f"{Path(name).name}: {result['verdict']}, {counts}, {spin.seconds / lariat_run.seconds:.1f} times as fast"
        )


def main() -> None:
    functions: list[Callable[[str, Path], None]] = [
        measure_traces,
        measure_threads,
        measure_idle_reduction,
        measure_small_models,
        measure_early_violations,
        measure_fairness,
        measure_reduced_ltl,
    ]
    parts = {part.__name__.removeprefix("measure_"): part for part in functions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lariat", type=Path)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](str(arguments.lariat.resolve()), arguments.corpus.resolve())


if __name__ == "__main__":
    main()
