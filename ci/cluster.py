#!/usr/bin/env python3
"""Runs a build with the `mpi` feature under Open MPI, on this machine only."""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

Row = dict[str, str]
MAX_STATE_COUNT = 200_000
# Shared memory and loopback only. Probing for other hardware would also take most of a small run.
LOCAL_MPI_ENVIRONMENT = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_osc": "sm",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "HWLOC_COMPONENTS": "-pci,-linuxio,-gl,-opencl",
    "HWLOC_PLUGINS_PATH": "/dev/null",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


def create_mpi_command(ranks: int, command: list[str]) -> list[str]:
    return ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", str(ranks), *command, "--mpi"]


def run_command(command: list[str]) -> tuple[int, dict[str, Any]]:
    """Runs `command` with `--json`. Returns the exit status and the first result."""
    with tempfile.TemporaryDirectory() as scratch:
        # Jobs that share a temporary directory delete each other's files.
        environment = os.environ | {"TMPDIR": scratch}
        process = subprocess.run(
            [*command, "--json"], capture_output=True, timeout=600, check=False, env=environment
        )
    report = json.loads(process.stdout or "{}")
    return process.returncode, report.get("results", [report])[0]


def read_table(table: Path) -> list[Row]:
    with table.open(newline="", encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [row | {"model": str(table.parent / row["model"])} for row in rows]


def find_mismatch(lariat: str, row: Row, ranks: int, is_reduced: bool) -> str | None:
    model, check = row["model"], row["check"].removesuffix(":fair")
    verdict = row["verdict"].partition(":")[0]
    counts = {key: int(row[key]) for key in ("states", "transitions") if row.get(key, "").isdigit()}
    if counts:
        result = run_command(create_mpi_command(ranks, [lariat, "explore", model, "--threads", "1"]))[1]
        if {key: result.get(key) for key in counts} != counts:
            return f"expected {counts}, got {result}"
    if check == "explore":
        return None
    options = ["--ltl", row["formula"]] if check == "formula" else ["--property", check]
    options += ["--fair"] * (check != row["check"]) + ["--no-reduce"] * (not is_reduced)
    with tempfile.TemporaryDirectory() as directory:
        trail = f"{directory}/trail.json"
        command = [lariat, "check", model, *options, "--threads", "1", "--trail", trail]
        status, result = run_command(create_mpi_command(ranks, command))
        statuses = ["holds", "violated", "rejected", "incomplete"]
        if (status, result.get("verdict", "rejected")) != (statuses.index(verdict), verdict):
            return f"expected {verdict}, got exit {status}"
        if verdict == "violated" and run_command([lariat, "replay", model, trail])[0] != 1:
            return "the trail does not replay"
    return None


def check_corpora(lariat: str, corpus: Path, job_stride: int) -> bool:
    """Checks every `job_stride`th pair of a row and a rank count, half of them with reduction. Returns whether all passed."""
    names = ["corners", "promela", "beem", "kripke"]
    rows = [row for name in names for row in read_table(corpus / name / "expected.tsv")]
    large = {
        row["model"] for row in rows if row["states"].isdigit() and int(row["states"]) > MAX_STATE_COUNT
    }
    rows = [row for row in rows if row["model"] not in large]
    jobs = [
        (row, ranks, (row_index + ranks) % 2 == 0) for row_index, row in enumerate(rows) for ranks in (1, 2, 3, 4)
    ]
    jobs, failure_count = jobs[::job_stride], 0
    with ThreadPoolExecutor(3) as pool:
        for job, mismatch in zip(jobs, pool.map(lambda job: find_mismatch(lariat, *job), jobs), strict=True):
            if mismatch:
                failure_count += 1
                print(
                    f"{job[0]['model']} [{job[0]['check']}] on {job[1]} ranks: {mismatch}", flush=True
                )
    print(f"{len(jobs) - failure_count} of {len(jobs)} pairs of a row and a number of ranks passed")
    return failure_count == 0


def check_failures(lariat: str, corpus: Path) -> bool:
    """Tests a killed rank, ranks with different input, a rank out of memory, and a swarm. Returns whether all passed."""
    model, outcomes = str(corpus / "beem/lamport/lamport.6.dve"), {}
    explore = [lariat, "explore", model, "--threads", "1"]
    with tempfile.TemporaryDirectory() as directory:
        checkpointed_command = [*explore, "--checkpoint", directory, "--checkpoint-every", "100ms"]
        with subprocess.Popen(
            create_mpi_command(3, checkpointed_command), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as job:
            while job.poll() is None and len(list(Path(directory).glob("*.head"))) < 3:
                time.sleep(0.01)
            subprocess.run(["pkill", "-KILL", "--newest", "--parent", str(job.pid)], check=True)
            outcomes["a lost rank is an error"] = not job.communicate()[0] and job.returncode > 3
        result = run_command(create_mpi_command(2, checkpointed_command))[1]
        outcomes["two ranks resume the checkpoint of three"] = (
            result["states"] == 8717688 > result["resumed_from"]
        )
    for name, other in [("another model", "beem/bakery/bakery.6.dve"), ("no model", "missing.dve")]:
        second = [":", "-n", "1", lariat, "explore", str(corpus / other), "--mpi"]
        outcomes[f"a rank with {name} is refused"] = run_command(create_mpi_command(1, explore) + second) == (2, {})
    small = [":", "-n", "1", *explore, "--memory", "24M", "--mpi"]
    outcomes["one rank out of memory is incomplete"] = run_command(create_mpi_command(1, [*explore, "--json"]) + small)[0] == 3
    swarm = [lariat, "check", model, "--swarm", "--threads", "1", "--memory", "200M"]
    outcomes["a swarm finds a violation"] = run_command(create_mpi_command(2, [*swarm, "--ltl", "[] !P_1.CS"]))[0] == 1
    outcomes["a swarm ends at its time limit"] = (
        run_command(create_mpi_command(2, [*swarm, "--property", "assertions", "--time", "1s"]))[0] == 3
    )
    for name, is_passed in outcomes.items():
        print(f"{name}: {'yes' if is_passed else 'NO'}")
    return all(outcomes.values())


def measure_command(command: list[str]) -> tuple[float, dict[str, Any]]:
    started = time.perf_counter()
    result = run_command(command)[1]
    return time.perf_counter() - started, result


def measure_speed(lariat: str, corpus: Path, repeats: int) -> bool:
    """Compares two single-threaded ranks with one thread. Returns whether the speed-up and the balance meet their targets.

    Two threads of one process give the speed-up that the machine allows at the time. Times are
    medians, and the load is the maximum over all runs.
    """
    print(
        "| model | one thread, s | two threads | two ranks | in the search | maximum load "
        "| bytes/transition |\n| --- |" + " --: |" * 6
    )
    figures = []
    for row in (row for row in read_table(corpus / "race.tsv") if row["mode"] == "full"):
        explore = [lariat, "explore", row["model"], "--threads"]
        commands = [[*explore, "1"], [*explore, "2"], create_mpi_command(2, [*explore, "1"])]
        runs = list(zip(*([measure_command(command) for command in commands] for _ in range(repeats)), strict=True))
        process_seconds = [statistics.median(sample[0] for sample in samples) for samples in runs]
        search_seconds = [statistics.median(sample[1]["seconds"] for sample in samples) for samples in runs]
        results = [item[1] for item in runs[2]]
        assert all(result["states"] == runs[0][0][1]["states"] for result in results)
        max_load = max(2 * rank["states"] / result["states"] for result in results for rank in result["ranks"])
        sent = statistics.median(
            sum(rank["bytes_sent"] for rank in result["ranks"]) / result["transitions"] for result in results
        )
        speeds = [process_seconds[0] / process_seconds[1], process_seconds[0] / process_seconds[2], search_seconds[0] / search_seconds[2]]
        figures.append([process_seconds[0], *speeds, max_load, sent])
        print(f"| {Path(row['model']).name} |", *(f"{item:.2f} |" for item in figures[-1]), flush=True)
    means = [statistics.geometric_mean(column) for column in zip(*figures, strict=True)]
    print("| geometric mean |", *(f"{mean:.2f} |" for mean in means))
    return means[2] >= 1.4 and all(row[4] <= 1.1 for row in figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lariat")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("part", choices=["corpora", "failures", "speed"])
    parser.add_argument("--every", type=int, default=1, help="take only every nth job of `corpora`")
    parser.add_argument("--repeats", type=int, default=5, help="the runs of each kind in `speed`")
    arguments = parser.parse_args()
    os.environ.update(LOCAL_MPI_ENVIRONMENT)
    if arguments.part == "corpora":
        passed = check_corpora(arguments.lariat, arguments.corpus, arguments.every)
    elif arguments.part == "speed":
        passed = measure_speed(arguments.lariat, arguments.corpus, arguments.repeats)
    else:
        passed = check_failures(arguments.lariat, arguments.corpus)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
