#!/usr/bin/env python3
"""Measures memory limits and checkpoints on BEEM models, and exits with 1 if a documented bound is missed."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

# The formula holds, and only the emptiness check can show that.
ANDERSON_LTL = ["--ltl", "[]<>P_0.CS -> []<>P_0.p3"]


class CommandResult(NamedTuple):
    seconds: float
    peak: int
    result: dict[str, Any]


def run_command(command: list[str]) -> CommandResult:
    started = time.perf_counter()
    with subprocess.Popen(
        [*command, "--json"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        assert child.stdout is not None
        report = json.load(child.stdout)
        usage = os.wait4(child.pid, 0)[2]
        child.returncode = 0
    return CommandResult(
        time.perf_counter() - started, usage.ru_maxrss * 1024, report.get("results", [report])[0]
    )


def check_memory_limits(lariat: str, corpus: Path) -> bool:
    jobs = {
        "safety": [str(corpus / "beem/telephony/telephony.8.dve"), "--property", "assertions"],
        "LTL": [str(corpus / "beem/anderson/anderson.8.dve"), *ANDERSON_LTL],
    }
    is_within_limits = True
    for name, job in jobs.items():
        for size, limit_bytes in [("200M", 200 << 20), ("1G", 1 << 30), ("4G", 4 << 30)]:
            measured = run_command([lariat, "check", *job, "--no-reduce", "--memory", size])
            print(
                f"{name} {size}: {measured.result['verdict']}, {measured.result['states']:,} states, peak {measured.peak / limit_bytes:.2f} of the limit",
                flush=True,
            )
            is_within_limits &= measured.result["verdict"] == "incomplete" and 0.75 <= measured.peak / limit_bytes <= 1.05
    return is_within_limits


def check_kills(lariat: str, corpus: Path) -> bool:
    """Kills each run up to three times, with varying thread counts. Returns whether every resumed result was right."""
    peterson, lamport = (
        str(corpus / "beem/peterson/peterson.4.pm"),
        str(corpus / "beem/lamport/lamport.5.pm"),
    )
    liveness_formula = "[]<>(P_0@CS || P_1@CS || P_2@CS || P_3@CS)"
    jobs = [
        [str(corpus / "promela/spins/brp/brp.prm"), "--property", "safety", "--no-reduce"],
        [str(corpus / "promela/perfbook/qrcu.spin"), "--property", "safety"],
        [str(corpus / "beem/needham/needham.4.pm"), "--property", "assertions", "--no-reduce"],
        [peterson, "--ltl", liveness_formula, "--no-reduce"],
        [lamport, "--ltl", f"([]<>P_0@q1 && []<>P_1@q1) -> {liveness_formula}", "--no-reduce"],
        [peterson, "--ltl", "[](P_0@wait -> <>P_0@CS)", "--fair", "--no-reduce"],
    ]
    generator, mismatch_count = random.Random(1), 0
    for job in jobs:
        baseline, kill_count, resumed = run_command([lariat, "check", *job]), 0, 0
        fields = ["verdict", "states", "transitions"][
            : 3 if baseline.result["verdict"] == "holds" else 1
        ]
        while kill_count < 34:
            with tempfile.TemporaryDirectory() as directory:
                command = [
                    lariat,
                    "check",
                    *job,
                    "--checkpoint",
                    directory,
                    "--checkpoint-every",
                    "30ms",
                ]
                for _ in range(generator.randint(1, 3)):
                    with subprocess.Popen(
                        [*command, "--threads", str(generator.randint(1, 3))],
                        stdout=subprocess.DEVNULL,
                    ) as child:
                        time.sleep(generator.uniform(0, baseline.seconds))
                        child.kill()
                    kill_count += child.returncode == -9
                result = run_command(command).result
            resumed += "resumed_from" in result
            mismatch_count += any(result[field] != baseline.result[field] for field in fields)
        print(
            f"{Path(job[0]).name} {job[1]} ({baseline.result['verdict']}): {kill_count} kills, {resumed} runs ended from a checkpoint, {mismatch_count} wrong so far",
            flush=True,
        )
    return mismatch_count == 0


def measure_checkpoint_cost(lariat: str, corpus: Path) -> bool:
    """Times a run with checkpoints, and a run that resumes from its last periodic one. Returns whether both meet their bounds."""
    command = [
        lariat,
        "check",
        str(corpus / "beem/anderson/anderson.8.dve"),
        "--no-reduce",
        "--memory",
        "8G",
    ]
    command += ["--property", "assertions"]
    baseline = run_command(command)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        directory, started, ages = Path(scratch, "saved"), time.perf_counter(), {}
        running = pool.submit(
            run_command, [*command, "--checkpoint", str(directory), "--checkpoint-every", "10s"]
        )
        while not running.done():
            for manifest in directory.glob("*.head"):
                if manifest.name not in ages and manifest.stat().st_size > 1 << 16:
                    ages[manifest.name] = time.perf_counter() - started
                    Path(scratch, manifest.name).mkdir()
                    for file in [manifest, directory / "checkpoint.json", *directory.glob("*.body")]:
                        os.link(file, Path(scratch, manifest.name, file.name))
            time.sleep(0.2)
        checkpointed, (last, age) = running.result(), ages.popitem()
        size = sum(file.stat().st_size for file in Path(scratch, last).iterdir())
        resumed = run_command([*command, "--checkpoint", str(Path(scratch, last))])
    print(
        f"{baseline.result['states']:,} states in {baseline.seconds:.1f} s and {baseline.peak / 2**30:.2f} GiB"
    )
    print(
        f"with {len(ages) + 1} checkpoints: {checkpointed.seconds:.1f} s, {size / 2**30:.2f} GiB of files"
    )
    print(
        f"from {resumed.result['resumed_from']:,} states, reached in {age:.1f} s, to the end: {resumed.seconds:.1f} s"
    )
    is_same = resumed.result["states"] == baseline.result["states"]
    return is_same and checkpointed.seconds <= 1.1 * baseline.seconds and 3 * resumed.seconds <= age


def main() -> None:
    parts: dict[str, Callable[[str, Path], bool]] = {
        "memory": check_memory_limits,
        "kills": check_kills,
        "cost": measure_checkpoint_cost,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lariat")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("part", choices=parts)
    arguments = parser.parse_args()
    sys.exit(0 if parts[arguments.part](arguments.lariat, arguments.corpus) else 1)


if __name__ == "__main__":
    main()
