#!/usr/bin/env python3
"""Time every command and the library on each language, at three sizes. Prints results/timings.md's table.

    cargo build --release --bins --example library
    ci/timings.py target/release/lariat

Exits 1 if ten times the input takes over twenty times as long.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import inputs
from inputs import TextGenerator, repeat_template

MAX_GROWTH = 20
# A run shorter than this is repeated, and the best of three counts.
MAX_REPEATED_SECONDS = 0.3
SMALL_SIZE = 10


class TimingCase(NamedTuple):
    """In a command, FILE is the input, TEXT its contents and SIZE its size."""

    name: str
    language: str
    unit: str
    large: int
    file: str
    text: TextGenerator
    command: str
    preparation: str = ""


def create_counter_generator(language: str) -> TextGenerator:
    """Returns a generator of models in `language`, with as many decimal counters as give the requested state count."""

    def create_text(n: int) -> str:
        count = len(str(n)) - 1
        names = ["x", *(f"x{i}" for i in range(1, count))]
        declared, zero = ", ".join(names), " and ".join(f"{name} = 0" for name in names)
        if language == "Promela":
            loops = (f"active proctype p{name}() {{ do :: {name} = ({name} + 1) % 10 od }}" for name in names)
            return f"byte {declared}; {' '.join(loops)}"
        if language == "DVE":
            loops = (f"process p{name} {{ state s; init s; trans s -> s {{ effect {name} = ({name} + 1) % 10; }}; }}" for name in names)
            return f"byte {declared}; {' '.join(loops)} system async;"
        cases = (f"({name}' = ({name} + 1) mod 10 and same(V \\ {{{name}}}))" for name in names)
        return f"var {declared} : 0..9 init {zero} trans {' or '.join(cases)}"

    return create_text


def list_model_jobs() -> Iterator[TimingCase]:
    long: list[tuple[str, str, TextGenerator, int]] = [
        ("Promela", "m.pml", inputs.create_long_promela, 2_000),
        ("DVE", "m.dve", inputs.create_long_dve, 2_000),
        (".ks program", "m.ks", inputs.create_long_program, 2_000),
        (".ks relation", "m.ks", inputs.create_long_relation, 500),
        (".ks graph", "m.ks", inputs.create_long_graph, 9_000),
        ("HOA", "m.hoa", inputs.create_long_hoa, 9_000),
        ("PlantUML", "m.puml", inputs.create_long_plantuml, 200),
        ("XMI", "m.uml", inputs.create_long_xmi, 200),
    ]
    commands = [
        ("check", "lariat check FILE", ""),
        ("explore", "lariat explore FILE", ""),
        ("replay", "lariat replay FILE trail", "lariat simulate FILE --seed=1 --steps=1000000 --trail=trail"),
        ("simulate", "lariat simulate FILE --seed=1 --steps=1000000", ""),
        ("show", "lariat show FILE --as dot", ""),
        ("library", "library FILE", ""),
    ]
    for name, command, preparation in commands:
        for language, file, text, large in long:
            if name != "library" or file not in ("m.puml", "m.uml"):
                yield TimingCase(name, language, "steps of text", large, file, text, command, preparation)
    for language, file in (("Promela", "m.pml"), ("DVE", "m.dve"), (".ks relation", "m.ks")):
        text = create_counter_generator(language)
        yield TimingCase("explore", language, "states", 1_000_000, file, text, "lariat explore FILE")
        yield TimingCase("check --ltl", language, "states", 1_000_000, file, text, "lariat check FILE --no-reduce --ltl=G(x==1->F(x<=2))")
        yield TimingCase("simulate", language, "steps", 1_000_000, file, text, "lariat simulate FILE --seed=1 --steps=SIZE")


def list_jobs() -> Iterator[TimingCase]:
    yield from list_model_jobs()
    gate = "lariat claims gate.puml"
    yield TimingCase("library", "Rust", "states", 1_000_000, "m", str, "library SIZE")
    yield TimingCase("ltl", "LTL", "nested X", 900, "f", lambda n: "X " * n + "a", "lariat ltl TEXT")
    yield TimingCase("ltl", "LTL", "propositions", 900, "f", lambda n: f"G (r -> F ({repeat_template('a#', n, ' || ')}))", "lariat ltl --negate TEXT")
    yield TimingCase("claims", "PlantUML", "states", 200, "m.puml", inputs.create_long_plantuml, "lariat claims FILE")
    yield TimingCase("claims", "XMI", "states", 200, "m.uml", inputs.create_long_xmi, "lariat claims FILE")
    yield TimingCase("claims", "English", "sentences", 2_000, "r.md", lambda n: repeat_template("Request # is granted after review ^.", n), gate + " --requirements FILE")
    yield TimingCase("claims", "Chinese", "sentences", 1_000, "r.md", lambda n: repeat_template("第#個請求要進行風險分析。", n), gate + " --requirements FILE")
    yield TimingCase("claims", "CSV", "rows", 50_000, "d.csv", lambda n: "x0,a,b\n" + "\n".join(f"{i % 2},{i % 7},{i}" for i in range(n)), gate + " --data FILE")
    cases = 'models = "one.pml"\ndefines = {{ N = [{}] }}'.format
    yield TimingCase("batch", "TOML", "jobs", 50, "b.toml", lambda n: cases(repeat_template("#", n, ",")), "lariat batch FILE --rerun")
    yield TimingCase("study", "TOML", "cases", 50, "s.toml", lambda n: "[[case]]\n" + cases(repeat_template("#", n, ",")), "lariat study FILE --repeats=1")


def measure_job(programs: dict[str, Path], job: TimingCase, size: int, directory: Path) -> float:
    text = job.text(size)
    (directory / job.file).write_text(text, encoding="utf-8")

    def measure_command(command: str) -> float:
        name, *words = command.split()
        words = [text if word == "TEXT" else word.replace("FILE", job.file).replace("SIZE", str(size)) for word in words]
        started = time.perf_counter()
        process = subprocess.run([programs[name], *words], cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, timeout=60, check=False)
        if process.returncode not in (0, 1):
            sys.exit(f"{job.name} on {job.language} of size {size} exits {process.returncode}: {process.stderr.decode()[:500]}")
        return time.perf_counter() - started

    if job.preparation:
        measure_command(job.preparation)
    first = measure_command(job.command)
    return first if first > MAX_REPEATED_SECONDS else min(first, measure_command(job.command), measure_command(job.command))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lariat", type=Path)
    parser.add_argument("--only", default="", metavar="REGEX", help="time only where 'COMMAND LANGUAGE' matches")
    args = parser.parse_args()
    programs = {"lariat": args.lariat.resolve(), "library": args.lariat.resolve().parent / "examples/library"}
    print("| command | input | large | small, s | large, s | ten times, s | growth |\n" + "| --- " * 7 + "|")
    max_growth = 0.0
    for job in (item for item in list_jobs() if re.search(args.only, f"{item.name} {item.language}")):
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "gate.puml").write_text(inputs.create_long_plantuml(SMALL_SIZE))
            Path(scratch, "one.pml").write_text("init { assert(N >= 0) }")
            times = [measure_job(programs, job, size, Path(scratch)) for size in (SMALL_SIZE, job.large, 10 * job.large)]
        max_growth = max(max_growth, times[2] / times[1])
        cells = [job.name, job.language, f"{job.large:,} {job.unit}", *(f"{duration:.3f}" for duration in times), f"{times[2] / times[1]:.1f}"]
        print("|", " | ".join(cells), "|", flush=True)
    return 0 if max_growth <= MAX_GROWTH else 1


if __name__ == "__main__":
    sys.exit(main())
