#!/usr/bin/env python3
"""Measure counterexamples and simulation, and print tables in Markdown.

    ci/trace_figures.py target/release/lariat lassos ../shared/corpus/promela/expected.tsv
    ci/trace_figures.py target/release/lariat simulation models/alternating_bit.pml ...
    ci/trace_figures.py target/release/lariat deep-violation

The first two need `spin` and `gcc`. Exits 1 if a figure misses its target.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from trails import list_violated_rows

MIN_LASSO_COUNT = 20
SIMULATED_STEPS = 1_000_000
# Seven decimal counters give ten million states. One of them enables `detour`, whose final state
# is the deepest, and is not reached by a bounded depth-first search.
DIGITS_MODEL = """byte d[7], aside;
active [7] proctype digit() { end: do :: d_step { !aside && d[_pid] < 9; d[_pid]++ } od }
active proctype detour() {
end: d_step { d[0] == 3 && d[1] == 1 && d[2] == 4 && d[3] == 1 && d[4] == 5 && d[5] == 9
              && d[6] == 2; aside = 1 };
    do :: d_step { aside < 40; aside++ } od
}
"""


def run_command(*command: str | Path, directory: Path | None = None) -> str:
    result = subprocess.run(
        command, cwd=directory, capture_output=True, errors="replace", timeout=120, check=False
    )
    return result.stdout


def time_command(*command: str | Path) -> tuple[float, str]:
    """Return the minimum time of three runs of `command`, and its output."""
    runs = []
    for _ in range(3):
        start_time = time.monotonic()
        output = run_command(*command)
        runs.append((time.monotonic() - start_time, output))
    return min(runs)


def measure_spin_lasso(model: Path, name: str, fair: bool, directory: Path) -> list[int]:
    """Return the step and statement counts of SPIN's trail, or [] if it has no cycle."""
    (directory / "m.pml").write_text(f'#include "{model.resolve()}"\n')
    run_command("spin", "-a", "m.pml", directory=directory)
    limits = ["-DVECTORSZ=4096", "-DMEMLIM=2000", "-DNFAIR=8"]
    run_command(shutil.which("tcc") or "gcc", "-w", *limits, "pan.c", "-o", "pan", directory=directory)
    search = ["./pan", "-a", "-N", name] + ["-f"] * fair
    if not (directory / "pan").exists() or "acceptance cycle (at" not in run_command(*search, directory=directory):
        return []
    # A line is depth:process:transition. Process 0 is the claim; a negative depth is a marker.
    entries = [line.split(":") for line in (directory / "m.pml.trail").read_text().split()]
    steps = sum(int(depth) >= 0 and process != "0" for depth, process, _ in entries)
    replayed = run_command("spin", "-t", "-p", "m.pml", directory=directory)
    return [steps, len(re.findall(r"^ *\d+:\s+proc +\d+ .*\t\[.*\]$", replayed, re.MULTILINE))]


def measure_lassos(lariat: Path, tables: list[Path]) -> bool:
    """Compare lasso lengths for each violated formula for which both tools report a cycle."""
    print("| model | formula | steps | SPIN's | statements | SPIN's |\n" + "| --- " * 6 + "|")
    counts = []
    for model, options in (row for table in tables for row in list_violated_rows(table)):
        kind, _, name = options[1].partition(":")
        if kind != "ltl":
            continue
        report = json.loads(run_command(lariat, "check", model, *options, "--json"))
        trace, fair = report["results"][0]["counterexample"], "--fair" in options
        with tempfile.TemporaryDirectory() as directory:
            if trace["cycle_start"] is not None and (
                spin := measure_spin_lasso(model, name, fair, Path(directory))
            ):
                counts.append([trace["length"], spin[0], len(trace["lines"]), spin[1]])
                print(f"| {model.name}", name + ", fair" * fair, *counts[-1], sep=" | ", end=" |\n")
    totals = [sum(column) for column in zip(*counts, strict=True)]
    print(f"| total of {len(counts)} |", *totals, sep=" | ", end=" |\n")
    return len(counts) >= MIN_LASSO_COUNT and 2 * totals[0] <= totals[1]


def measure_simulation(lariat: Path, models: list[Path]) -> bool:
    print("| model | lariat, steps/s | SPIN, steps/s | ratio |\n| --- | --- | --- | --- |")
    ratios = []
    for model in models:
        lariat_seconds, output = time_command(lariat, "simulate", model, "--seed=1", f"--steps={SIMULATED_STEPS}")
        spin_seconds, spin_output = time_command("spin", "-n1", f"-u{SIMULATED_STEPS}", model)
        if f"{SIMULATED_STEPS} steps" not in output or not re.search("depth-limit", spin_output):
            sys.exit(f"{model} ends before the limit")
        ratios.append(spin_seconds / lariat_seconds)
        rates = [f"{SIMULATED_STEPS / seconds:,.0f}" for seconds in (lariat_seconds, spin_seconds)]
        print(f"| {model.name} | {rates[0]} | {rates[1]} | {ratios[-1]:.1f} |")
    return min(ratios) >= 2


def measure_deep_violation(lariat: Path, _: list[Path]) -> bool:
    """Compare the time to each violation with a search of the same states without a trace."""
    print("| violation | with the trace | without | added |\n| --- | --- | --- | --- |")
    overheads = []
    with tempfile.TemporaryDirectory() as directory:
        model = Path(directory, "digits.pml")
        model.write_text(DIGITS_MODEL)
        for name, violated, plain in (
            ("deadlock", ["--property=deadlock"], ["explore"]),
            ("lasso", ["--ltl=[] <> (aside != 40)"], ["check", "--ltl=[] <> (aside != 41)"]),
        ):
            traced, output = time_command(lariat, "check", model, "--no-reduce", *violated)
            untraced, other = time_command(lariat, *plain, model, "--no-reduce")
            if "violated" not in output or "violated" in other:
                sys.exit(f"unexpected verdicts:\n{output}{other}")
            overheads.append(traced / untraced - 1)
            print(f"| {name} | {traced:.2f} s | {untraced:.2f} s | {overheads[-1]:.0%} |")
    return max(overheads) <= 0.3


def main() -> int:
    figures = {"lassos": measure_lassos, "simulation": measure_simulation, "deep-violation": measure_deep_violation}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lariat", type=Path)
    parser.add_argument("figure", choices=figures)
    parser.add_argument("files", type=Path, nargs="*")
    args = parser.parse_args()
    return 0 if figures[args.figure](args.lariat.resolve(), args.files) else 1


if __name__ == "__main__":
    sys.exit(main())
