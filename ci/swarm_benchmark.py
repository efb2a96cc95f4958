#!/usr/bin/env python3
"""Measure the swarm, and print tables in Markdown.

    ci/swarm_benchmark.py target/release/lariat race [MODEL...]   time to the bug, beside SPIN
    ci/swarm_benchmark.py target/release/lariat memory [SIZE...]  peak resident memory
    ci/swarm_benchmark.py target/release/lariat corpus TABLE...   the known violations that it finds

`race` needs `spin` and `gcc`. Exits 1 if a figure misses its target.
"""

import argparse
import itertools
import json
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from trails import list_violated_rows

MODELS = Path(__file__).resolve().parent.parent / "benches" / "models"
PROPERTIES = {"window": "safety", "stacks": "safety", "lift": "ltl:served"}
CORES = 2
UNITS = {"M": 1 << 20, "G": 1 << 30}


@dataclass
class SwarmTiming:
    seconds: float
    """The timeout, if no violation was found."""
    steps: int | None = None


def create_swarm_command(lariat: Path, name: str, *options: str) -> list[str]:
    model = [str(MODELS / f"{name}.pml"), "--property", PROPERTIES[name]]
    return [str(lariat), "check", "--swarm", "--json", *model, *options]


def run_lariat(args: argparse.Namespace, name: str, seed: int) -> SwarmTiming:
    limits = ["--memory", "1G", "--threads", str(CORES), "--time", f"{args.cap}s"]
    command = create_swarm_command(args.lariat, name, "--seed", str(seed), *limits, *args.defines)
    started = time.monotonic()
    output = subprocess.run(command, capture_output=True, check=False).stdout
    seconds = time.monotonic() - started
    found = json.loads(output)["results"][0].get("counterexample")
    return SwarmTiming(seconds, found["length"]) if found else SwarmTiming(args.cap)


def compile_pan(args: argparse.Namespace, name: str, directory: Path) -> None:
    kind = ["-DSAFETY", "-DNOCLAIM"] if PROPERTIES[name] == "safety" else ["-DNOFAIR"]
    flags = ["-O2", "-w", "-DBITSTATE", "-DP_RAND", "-DT_RAND", *kind]
    for command in (
        ["spin", *args.defines, "-a", str(MODELS / f"{name}.pml")],
        ["gcc", *flags, "pan.c", "-o", "pan"],
    ):
        subprocess.run(command, cwd=directory, capture_output=True, check=True)


def run_spin(args: argparse.Namespace, name: str, seed: int, directory: Path) -> SwarmTiming:
    """Runs `pan` repeatedly on each core until one run reports an error. Returns the time to that error."""
    started, violations, running = time.monotonic(), list[SwarmTiming](), list[subprocess.Popen[str]]()
    lock = threading.Lock()
    search = [] if PROPERTIES[name] == "safety" else ["-a"]

    def run_pan_sequence(core: int) -> None:
        for number in range(1000 * seed + core, 1000 * (seed + 1), CORES):
            options = [f"-RS{number}", f"-h{number % 499}", f"-w{args.bits}", f"-m{args.depth}"]
            with lock:
                remaining_seconds = args.cap - (time.monotonic() - started)
                if violations or remaining_seconds <= 0:
                    return
                command = ["./pan", "-n", *search, *options]
                pan = subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, text=True)
                running.append(pan)
                resource.prlimit(pan.pid, resource.RLIMIT_AS, (2 << 30, 2 << 30))
            timer = threading.Timer(remaining_seconds, pan.kill)
            timer.start()
            output = pan.communicate()[0]
            timer.cancel()
            if "errors: 1" in output:
                with lock:
                    seconds = time.monotonic() - started
                    for other in running:
                        other.kill()
                    depth = re.search(r"at depth (\d+)", output)
                    violations.append(SwarmTiming(seconds, int(depth[1]) if depth else 0))

    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(run_pan_sequence, range(CORES)))
    return violations[0] if violations else SwarmTiming(args.cap)


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print_row(*["---"] * len(names))


def get_median_seconds(runs: list[SwarmTiming]) -> float:
    return statistics.median(run.seconds for run in runs)


def compare_with_spin(args: argparse.Namespace) -> bool:
    print_header("model", "tool", "found", "median, s", "each run, s", "median steps")
    is_met = True
    for name in args.items or PROPERTIES:
        seeds, runs = range(1, args.seeds + 1), dict[str, list[SwarmTiming]]()
        if "lariat" in args.tools:
            runs["lariat"] = [run_lariat(args, name, seed) for seed in seeds]
        if "spin" in args.tools:
            with tempfile.TemporaryDirectory() as directory:
                compile_pan(args, name, Path(directory))
                runs["SPIN"] = [run_spin(args, name, seed, Path(directory)) for seed in seeds]
        for tool, tool_runs in runs.items():
            steps = [run.steps for run in tool_runs if run.steps is not None]
            times = " ".join(f"{run.seconds:.2f}" for run in tool_runs)
            length = f"{statistics.median_low(steps):,}" if steps else ""
            print_row(name, tool, f"{len(steps)}/{len(tool_runs)}", f"{get_median_seconds(tool_runs):.2f}", times, length)
        is_met &= len(runs) < 2 or 2 * get_median_seconds(runs["lariat"]) <= get_median_seconds(runs["SPIN"])
    return is_met


def measure_peak_memory(args: argparse.Namespace, name: str, size: str, seed: int) -> tuple[int, int]:
    """Runs the fixed model `name` under `--memory size`. Returns the largest table and the peak memory, in bytes."""
    limits = ["--memory", size, "--time", f"{args.cap}s", "--threads", str(CORES)]
    command = create_swarm_command(args.lariat, name, "-DFIXED", "--seed", str(seed), *limits)
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        result = json.loads(child.stdout.read() if child.stdout else "")["results"][0]
        return result["swarm"]["largest_table"], os.wait4(child.pid, 0)[2].ru_maxrss << 10


def check_memory(args: argparse.Namespace) -> bool:
    """Starts each run with the largest search that fits. Returns whether every peak is within its memory limit."""
    print_header("limit", "model", "largest table, MiB", "peak, MiB", "of the limit")
    is_met = True
    for size, name in itertools.product(args.items or ["200M", "1G", "4G"], ["window", "lift"]):
        limit_bytes, runs = int(size[:-1]) * UNITS[size[-1]], []
        for seed in range(1, args.seeds + 1):
            trials = (measure_peak_memory(args, name, size, level << 32 | seed) for level in range(20, -1, -1))
            runs.append(next(trial for trial in trials if trial[0]))
        table, peak = max(runs)
        print_row(size, name, table >> 20, peak >> 20, f"{peak / limit_bytes:.2f}")
        is_met &= peak <= 1.05 * limit_bytes
    return is_met


def check_corpus(args: argparse.Namespace) -> bool:
    print_header("table", "violated rows", "found")
    is_met = True
    for table in map(Path, args.items):
        limits = ["--swarm", "--seed", "1", "--memory", "1G", "--time", f"{args.cap}s"]
        rows, found = list(list_violated_rows(table)), 0
        for model, options in rows:
            command = [str(args.lariat), "check", str(model), *options, *limits]
            status = subprocess.run(command, capture_output=True, check=False).returncode
            found += status == 1
            is_met &= status in (1, 3)
            if status != 1:
                print(f"{model} {' '.join(options)}: exit {status}", file=sys.stderr)
        print_row(table.parent.name, len(rows), found)
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lariat", type=Path)
    parser.add_argument("figure", choices=["race", "memory", "corpus"])
    parser.add_argument("items", nargs="*")
    parser.add_argument("--seeds", type=int, default=7)
    parser.add_argument("--cap", type=int, default=10, help="seconds for one run")
    parser.add_argument("--tools", nargs="+", default=["lariat", "spin"])
    parser.add_argument("--bits", type=int, default=28, help="SPIN's -w")
    parser.add_argument("--depth", type=int, default=10_000_000, help="SPIN's -m")
    parser.add_argument("-D", dest="defines", action="append", default=[], type="-D{}".format)
    args = parser.parse_args()
    return 0 if {"race": compare_with_spin, "memory": check_memory, "corpus": check_corpus}[args.figure](args) else 1


if __name__ == "__main__":
    sys.exit(main())
