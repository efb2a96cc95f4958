#!/usr/bin/env python3
"""Run a table of known answers as one batch, kill it halfway, and resume it.

Every verdict must be the expected one, no finished job may run twice, and no job may outlive
the batch.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def get_expected_verdict(row: dict[str, str]) -> str:
    verdict, _, cause = row["verdict"].partition(":")
    return "run-time-error" if cause == "runtime" else verdict


def format_job_table(row: dict[str, str]) -> str:
    check = row["check"].removesuffix(":fair")
    keys = {
        "models": row["model"],
        "properties": check,
        "fair": check != row["check"],
        "expect": get_expected_verdict(row),
    }
    return "[[job]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def list_journalled_jobs(output: Path) -> list[str]:
    """Return the job id on each complete line of the journal in the directory `output`."""
    lines = (output / "all.journal").read_text().split("\n")[1:-1]
    return [json.loads(line.partition(" ")[2])["job"] for line in lines]


def has_running_job(output: Path) -> bool:
    """Return whether any process has `output` on its command line, as every job does."""
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if bytes(output) in command.read_bytes():
                return True
        except OSError:  # The process has exited since the directory was listed.
            continue
    return False


def require_condition(condition: bool, message: str) -> None:
    if not condition:
        sys.exit(message)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lariat", type=Path)
    parser.add_argument("table", type=Path, help="an expected.tsv")
    args = parser.parse_args()
    with args.table.open(newline="", encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))

    with tempfile.TemporaryDirectory() as scratch:
        jobs = Path(scratch).resolve() / "corpus.toml"
        output = jobs.with_suffix(".out")
        root = json.dumps(str(args.table.parent.resolve()), ensure_ascii=False)
        jobs.write_text(f'root = {root}\ntime = "2m"\n' + "".join(map(format_job_table, rows)))
        command = [str(args.lariat), "batch", str(jobs), "--json"]

        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as killed_run:
            assert killed_run.stderr
            any(line.startswith(b"[%d/" % (len(rows) // 2)) for line in killed_run.stderr)
            killed_run.kill()
        time.sleep(0.5)
        require_condition(not has_running_job(output), "a job outlived the batch")
        finished_ids = list_journalled_jobs(output)
        require_condition(
            len(rows) // 2 <= len(finished_ids) < len(rows),
            f"killed after {len(finished_ids)} jobs",
        )
        status = json.loads((output / "results.json").read_text())["status"]
        require_condition(status == "unfinished", f"the killed batch's report says {status}")

        resumed_run = subprocess.run(command, capture_output=True, text=True, check=False)
        results = json.loads(resumed_run.stdout)["jobs"]
        mismatches = [
            f"{row['model']} {row['check']}: {job['verdict']} {job['detail']}"
            for row, job in zip(rows, results, strict=True)
            if job["verdict"] != get_expected_verdict(row)
        ]
        require_condition(
            not mismatches and not resumed_run.returncode,
            "\n".join([*mismatches, f"exit {resumed_run.returncode}"]),
        )
        run_count = sum(line.startswith("[") for line in resumed_run.stderr.splitlines())
        is_each_recorded_once = sorted(list_journalled_jobs(output)) == sorted(
            job["id"] for job in results
        )
        require_condition(
            is_each_recorded_once and run_count == len(rows) - len(finished_ids),
            "a finished job ran again",
        )
    print(
        f"{len(rows)} jobs as expected: {len(finished_ids)} before the kill, and {run_count} after it"
    )


if __name__ == "__main__":
    main()
