#!/usr/bin/env python3
"""Compare lariat with SPIN on generated Promela models: verdicts and state counts.

    ci/against_spin.py target/release/lariat --first 0 --count 2100 [--openers]

Needs `spin` and `gcc`. With `tcc` installed, SPIN's side is about ten times faster.
SPIN runs with every optimisation and reduction off. Exits 1 if any result differs.
"""

import argparse
import hashlib
import json
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

PROJECT_ROOT = Path(__file__).resolve().parent.parent
TIMEOUT_SECONDS = 20
FORMULAS = [
    "[] {0}",
    "<> {0}",
    "[] <> {0}",
    "<> [] {0}",
    "{0} U {1}",
    "[] ({0} -> <> {1})",
    "[] ({0} || !{1})",
    "([] <> {0}) -> ([] <> {1})",
]

# For each query, such as "states", "deadlock" or "ltl:f --fair", a count or a verdict.
Results = dict[str, str]


class LimitExceeded(Exception):
    """SPIN exceeded its memory limit or its depth limit."""


class ModelRejected(Exception):
    """SPIN does not accept the model, which is a bug in the generator."""


def run_command(directory: Path, *command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, cwd=directory, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False
    )


def generate_models(
    generator: Path | None, first: int, count: int, openers: bool
) -> Iterator[tuple[int, str]]:
    """Yield each seed with its model, to which a formula named `f` is added."""
    cargo = ["cargo", "run", "--release", "--quiet", "--example", "generate", "--"]
    command = [*([str(generator.resolve())] if generator else cargo), str(first), str(count)]
    command += ["--openers"] if openers else []
    for line in subprocess.check_output(command, cwd=PROJECT_ROOT, text=True).splitlines():
        model = json.loads(line)
        template = random.Random(model["seed"]).choice(FORMULAS)
        formula = template.format(*(f"({atom})" for atom in model["propositions"]))
        yield model["seed"], f"{model['text']}\nltl f {{ {formula} }}\n"


class Spin:
    """Runs SPIN and its verifier in `directory`."""

    def __init__(self, directory: Path, compiler: str) -> None:
        self.directory, self.compiler = directory, compiler
        self.generated_text = ""

    def generate_verifier(self, text: str) -> None:
        if text == self.generated_text:
            return
        self.generated_text = text
        (self.directory / "spin.pml").write_text(text)
        process = run_command(self.directory, "spin", "-o1", "-o2", "-o3", "-a", "spin.pml")
        if process.returncode:
            raise ModelRejected(process.stdout.strip())

    def compile_verifier(self, *defines: str) -> None:
        options = ["-w", "-DNOREDUCE", "-DMEMLIM=40", "-DNFAIR=4", *defines]
        process = run_command(self.directory, self.compiler, *options, "pan.c", "-o", "pan")
        if process.returncode:
            raise ModelRejected(process.stderr.strip())

    def run_search(self, *options: str) -> tuple[set[str], str]:
        """Run pan with `options`. Return the kinds of its errors and its state count."""
        process = run_command(self.directory, "./pan", "-n", "-m100000", "-w16", *options)
        if process.returncode == -signal.SIGFPE:
            return {"runtime"}, ""
        error_kinds = set(map(classify_error, re.findall(r"(?m)^pan:\d+: (.*)", process.stdout)))
        if "runtime" in error_kinds:
            return error_kinds, ""
        if re.search("too small|MEMLIM|out of memory", process.stdout):
            raise LimitExceeded
        state_count_match = re.search(r"(\d+) states, stored", process.stdout)
        if not state_count_match:
            raise ModelRejected(process.stdout.strip())
        return error_kinds, state_count_match[1]

    def check_cycles(self, *options: str) -> str:
        return format_verdict(bool(self.run_search("-E", *options)[0]))

    def compute_results(self, text: str) -> Results:
        self.generate_verifier(text)
        self.compile_verifier("-DSAFETY", "-DNOCLAIM")
        error_kinds, states = self.run_search("-c0")
        if "runtime" in error_kinds:
            # No property holds while a run-time error is reachable.
            queries = ["safety", "assertions", "deadlock", "ltl:f", "ltl:f --fair"]
            return {"states": "run-time error"} | dict.fromkeys(queries, "violated")
        results = {"states": states}
        results |= {
            name: format_verdict(name in error_kinds) for name in ("assertions", "deadlock")
        }
        # SPIN would let the model's assertions and accept labels decide the other queries.
        if "assert" in text:
            text = f"#define assert(...) skip\n{text}"
        if "accept" in text:
            self.generate_verifier(text)
            self.compile_verifier("-DNOCLAIM")
            results["accept"] = self.check_cycles("-a")
        if "_nr_pr" in text:  # SPIN counts a claim as a process
            return results
        self.generate_verifier(text.replace("accept", "plain"))
        self.compile_verifier()
        results["ltl:f"] = self.check_cycles("-a")
        # With fairness SPIN loses some counterexamples, so only its violations are compared.
        if results["ltl:f"] == "violated" and self.check_cycles("-a", "-f") == "violated":
            results["ltl:f --fair"] = "violated"
        if "progress" in text:
            self.compile_verifier("-DNP")
            results["progress"] = self.check_cycles("-l")
        return results


def classify_error(error: str) -> str:
    if error.startswith("invalid end state"):
        return "deadlock"
    if error.startswith("assertion violated") and "invalid array" not in error:
        return "assertions"
    return "cycle" if re.match("acceptance|non-progress|end state in claim", error) else "runtime"


def format_verdict(violated: bool) -> str:
    return "violated" if violated else "holds"


def get_spin_results(spin: Spin, text: str, cache: Path | None) -> Results:
    """Return SPIN's results for the model `text`, or none if SPIN exceeded a limit."""
    key = hashlib.sha256(Path(__file__).read_bytes() + text.encode()).hexdigest()
    if cache and (cache / key).exists():
        return dict(json.loads((cache / key).read_text()))
    try:
        results = spin.compute_results(text)
    except (LimitExceeded, subprocess.TimeoutExpired):
        results = {}
    if cache:
        cache.mkdir(parents=True, exist_ok=True)
        (cache / key).write_text(json.dumps(results))
    return results


def get_lariat_result(lariat: Path, directory: Path, query: str) -> str:
    command = ["explore"] if query == "states" else ["check", "--property", *query.split()]
    try:
        process = run_command(
            directory, str(lariat), *command, "model.pml", "--json", "--memory", "1G"
        )
    except subprocess.TimeoutExpired:
        return f"timeout after {TIMEOUT_SECONDS} s"
    if process.returncode not in (0, 1):
        return f"exit {process.returncode}: {' '.join(process.stderr.split())[:200]}"
    if query == "states":
        return "run-time error" if process.returncode else str(json.loads(process.stdout)["states"])
    return str(json.loads(process.stdout)["results"][0]["verdict"])


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("lariat", type=Path, help="the binary to test")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100, help="the number of models")
    parser.add_argument(
        "--openers", action="store_true", help="models in which a statement opens nested blocks"
    )
    parser.add_argument("--generator", type=Path, help="examples/generate.rs, already built")
    parser.add_argument("--compiler", default=shutil.which("tcc") or "gcc", help="for pan.c")
    parser.add_argument("--cache", type=Path, help="a directory that caches SPIN's results")
    parser.add_argument("--keep", type=Path, help="a directory for the models that differ")
    args = parser.parse_args()

    counts: Counter[str] = Counter()
    for seed, text in generate_models(args.generator, args.first, args.count, args.openers):
        with tempfile.TemporaryDirectory() as temporary_path:
            directory = Path(temporary_path)
            (directory / "model.pml").write_text(text)
            results: Results = {}
            differences = []
            try:
                results = get_spin_results(Spin(directory, args.compiler), text, args.cache)
            except ModelRejected as reason:
                differences.append(f"SPIN rejects the model: {reason}")
            for query, expected in results.items():
                actual = get_lariat_result(args.lariat.resolve(), directory, query)
                if actual != expected:
                    differences.append(f"{query}: SPIN {expected}, lariat {actual}")
        counts["differ" if differences else "agree" if results else "too large"] += 1
        counts["results"] += len(results)
        if differences:
            print(f"seed {seed}: {'; '.join(differences)}", flush=True)
            if args.keep:
                args.keep.mkdir(parents=True, exist_ok=True)
                (args.keep / f"{seed}.pml").write_text(text)
    names = ("agree", "differ", "too large", "results")
    print(", ".join(f"{counts[name]} {name}" for name in names))
    return 0 if counts["agree"] and not counts["differ"] else 1


if __name__ == "__main__":
    sys.exit(main())
