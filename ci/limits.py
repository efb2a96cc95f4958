#!/usr/bin/env python3
"""Try the limits of docs/limits.md: input at a limit must be accepted, and input past it rejected with exit 2.

    ci/limits.py target/release/lariat

Every run has a limit on its address space and its processor time. Prints a table in Markdown.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from inputs import (
    TextGenerator,
    create_design,
    create_long_plantuml,
    create_long_xmi,
    repeat_template,
)

MAX_ADDRESS_SPACE_BYTES = 6 << 30
MAX_CPU_SECONDS = 30
# A statement and its brackets take a few of the levels.
NESTING_SIZES = (9_990, 10_001)
CHECK = "check FILE --threads=2 --memory=3G"
CLAIMS = "claims FILE --threads=2 --memory=3G"
WITH_DESIGN = "claims small.puml --threads=2 --memory=3G"
AUTOMATON = "check small.pml --threads=2 --automaton FILE"


class Limit(NamedTuple):
    name: str
    file: str
    text: TextGenerator
    sizes: tuple[int, int]
    command: str = CHECK


def nest_text(opening: str, core: str, closing: str, depth: int) -> str:
    return opening * depth + core + closing * depth


def create_promela(body: str, declarations: str = "") -> str:
    return f"byte x, a[2]; {declarations}\ninit {{ if :: x = 1 :: skip fi; {body} }}"


def create_dve(value: str, declarations: str = "") -> str:
    edge = f"s -> s {{ effect x = {value}; }}"
    return f"byte x; {declarations} process P {{ state s; init s; trans {edge}; }} system async;"


def create_automaton(body: str, header: str = 'AP: 1 "x" Acceptance: 1 Inf(0)') -> str:
    return f"HOA: v1 Start: 0 {header} --BODY-- {body} --END--"


def create_automaton_with_sets(count: int) -> str:
    return create_automaton("State: 0 [t] 0", f"Acceptance: {count} " + repeat_template("Inf(#)", count, "&"))


def create_design_with_inputs(count: int) -> str:
    guard = repeat_template("x#", count, " && ")
    return create_design(repeat_template("x^ : boolean", count - 1), f"S0 --> [*] : [{guard}] / granted = true")


def create_guarded_design(guard: str, members: str = "") -> str:
    return create_design(members, f"S0 --> [*] : [{guard}] / granted = true")


LIMITS = [
    Limit("Promela: brackets", "m.pml", lambda n: create_promela(f"x = {nest_text('(', 'x', ')', n)}"), NESTING_SIZES),
    Limit("Promela: a sum", "m.pml", lambda n: create_promela(f"assert({'x + ' * n}x < 5)"), NESTING_SIZES),
    Limit("Promela: a chain of &&", "m.pml", lambda n: create_promela(f"assert({'x && ' * n}x)"), NESTING_SIZES),
    Limit("Promela: indices", "m.pml", lambda n: create_promela(f"a[0] = 1; assert({nest_text('a[', 'x', ']', n)})"), NESTING_SIZES),
    Limit("Promela: conditionals", "m.pml", lambda n: create_promela(f"assert({nest_text('(x -> ', 'x', ' : 0)', n)})"), NESTING_SIZES),
    Limit("Promela: blocks", "m.pml", lambda n: create_promela(nest_text("atomic { x++; ", "skip", " }", n)), NESTING_SIZES),
    Limit("Promela: choices", "m.pml", lambda n: create_promela(nest_text("if :: x++; ", "skip", " fi", n)), NESTING_SIZES),
    Limit("Promela: a formula", "m.pml", lambda n: create_promela("skip", f"ltl {{ {'[] ' * n}x }}"), NESTING_SIZES),
    Limit("Promela: values", "m.pml", lambda n: create_promela("b[x] = 1; assert(b[1])", f"int b[{n - 3}];"), (1 << 20, (1 << 20) + 1)),
    Limit("Promela: processes", "m.pml", lambda n: f"active [{n}] proctype p() {{ false }}", (255, 256)),
    Limit("Promela: proctypes", "m.pml", lambda n: create_promela("skip", repeat_template("proctype p#() { skip }", n - 1)), (255, 256)),
    Limit("Promela: channels", "m.pml", lambda n: create_promela("c[x]!1", f"chan c[{n}] = [1] of {{ bit }};"), (255, 256)),
    Limit("Promela: mtype names", "m.pml", lambda n: create_promela("skip", f"mtype = {{ {repeat_template('m#', n, ',')} }};"), (255, 256)),
    Limit("Promela: inlines that double", "m.pml", lambda n: create_promela(f"f{n}()", "inline f0() { x++ }" + repeat_template("inline f^() { f#(); f#() }", n)), (12, 30)),
    Limit("Promela: macros that double", "m.pml", lambda n: "#define M0 x++;\n" + repeat_template("@define M^ M# M#", n).replace("@", "#") + "\n" + create_promela(f"M{n}"), (12, 30)),
    Limit("DVE: brackets", "m.dve", lambda n: create_dve(nest_text("(", "x", ")", n)), NESTING_SIZES),
    Limit("DVE: a sum", "m.dve", lambda n: create_dve("x + " * n + "1"), NESTING_SIZES),
    Limit("DVE: values", "m.dve", lambda n: create_dve("b[x]", f"byte b[{n - 1}];"), (1 << 20, (1 << 20) + 1)),
    Limit("DVE: processes", "m.dve", lambda n: create_dve("1", repeat_template("process Q# { state s; init s; }", n - 1)), (255, 256)),
    Limit(".ks: brackets", "m.ks", lambda n: f"var x : 0..1 trans x' = {nest_text('(', 'x', ')', n)}", NESTING_SIZES),
    Limit(".ks: a sum", "m.ks", lambda n: f"var x : 0..1 trans x' = ({'x + ' * n}1) mod 2", NESTING_SIZES),
    Limit(".ks: blocks", "m.ks", lambda n: f"var x : 0..1 program {{ {nest_text('if x = 0 then ', 'skip', ' endif', n)} }}", NESTING_SIZES),
    Limit(".ks: variables", "m.ks", lambda n: f"var a[{n}] : bool init forall i in 0..{n - 1}: a[i] trans same(V)", (4096, 4097)),
    Limit(".ks: initial states", "m.ks", lambda n: f"var x : 1..{n} trans same(V)", (1 << 24, (1 << 24) + 1)),
    Limit(".ks: branches", "m.ks", lambda n: f"program {{ cobegin {repeat_template('wait(false)', n, ' || ')} coend }}", (254, 255)),
    Limit("formula: nesting", "f", lambda n: "X " * n + "p", (10_000, 10_001), "ltl TEXT"),
    Limit("formula: response assumptions", "f", lambda n: f"({repeat_template('G(a# -> F b#)', n, ' && ')}) -> G(p -> F q)", (7, 8), "ltl --negate TEXT"),
    Limit("HOA: states", "a.hoa", lambda n: create_automaton(f"{repeat_template('State: # [t] ^', n - 1)} State: {n - 1}"), (65_000, 65_001), AUTOMATON),
    Limit("HOA: transitions", "a.hoa", lambda n: create_automaton("State: 0 " + "[t] 0 " * n), (1_000_000, 1_000_001), AUTOMATON),
    Limit("HOA: acceptance sets", "a.hoa", create_automaton_with_sets, (64, 65), AUTOMATON),
    Limit("HOA: propositions", "a.hoa", lambda n: create_automaton("State: 0", f"Acceptance: 0 t AP: {n} " + repeat_template('"x == #"', n)), (10_000, 10_001), AUTOMATON),
    Limit("HOA: a label", "a.hoa", lambda n: create_automaton(f"State: 0 [{nest_text('(', '0', ')', n)}] 0"), (1_000, 1_001), AUTOMATON),
    Limit("PlantUML: states", "m.puml", create_long_plantuml, (2_000, 2_001), CLAIMS),
    Limit("PlantUML: attributes", "m.puml", lambda n: create_guarded_design("x0", repeat_template("y# : boolean", n - 2)), (2_000, 2_001), CLAIMS),
    Limit("PlantUML: classes", "m.puml", lambda n: create_guarded_design("x0", repeat_template("}\nclass C# {", n - 1)), (200, 201), CLAIMS),
    Limit("PlantUML: brackets", "m.puml", lambda n: create_guarded_design(nest_text("(", "x0", ")", n)), (60, 65), CLAIMS),
    Limit("PlantUML: boolean inputs", "m.puml", create_design_with_inputs, (24, 25), CLAIMS),
    Limit("XMI: states", "m.uml", create_long_xmi, (2_000, 2_001), CLAIMS),
    Limit("XMI: nested elements", "m.uml", lambda n: create_long_xmi(5).replace("<uml:Model>", "<uml:Model>" + nest_text('<packagedElement xmi:type="uml:Package">', "", "</packagedElement>", n)), (64, 1_000_000), CLAIMS),
    Limit("XMI: elements", "m.uml", lambda n: create_long_xmi(5).replace("<uml:Model>", "<uml:Model>" + "<a/>" * n), (3_999_900, 30_000_000), CLAIMS),
    Limit("requirements: bytes", "r.txt", lambda n: (repeat_template("Case # is granted.", n // 18))[:n], (1 << 20, (1 << 20) + 1), WITH_DESIGN + " --requirements FILE"),
    Limit("data: columns", "d.csv", lambda n: repeat_template("x#", n, ",") + "\n" + repeat_template("#", n, ","), (1_000, 1_001), WITH_DESIGN + " --data FILE"),
    Limit("any file: bytes", "m.pml", lambda n: create_promela("skip").ljust(n), (256 << 20, (256 << 20) + 1)),
]  # fmt: skip


def set_resource_limits() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MAX_ADDRESS_SPACE_BYTES, MAX_ADDRESS_SPACE_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_SECONDS, MAX_CPU_SECONDS))


def run_at_size(lariat: Path, limit: Limit, size: int, directory: Path) -> tuple[int, str, str]:
    """Runs `lariat` on the input of `limit` at `size`. Returns the exit status, the CPU seconds and the first message."""
    text, messages = limit.text(size), directory / "messages"
    (directory / limit.file).write_text(text)
    words = [{"FILE": limit.file, "TEXT": text}.get(word, word) for word in limit.command.split()]
    with messages.open("w") as errors:
        child = subprocess.Popen([lariat, *words], cwd=directory, stdout=subprocess.DEVNULL, stderr=errors, preexec_fn=set_resource_limits)  # noqa: PLW1509
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    first_message = messages.read_text().strip().partition("\n")[0][:100]
    return child.returncode, f"{usage.ru_utime + usage.ru_stime:.2f}", first_message


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lariat", type=Path)
    parser.add_argument("--only", default="", metavar="REGEX", help="try only the limits that match")
    args = parser.parse_args()
    print("| limit | accepted | seconds | rejected | seconds | message |\n" + "| --- " * 6 + "|")
    failure_count = 0
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "small.pml").write_text(create_promela("skip"))
        Path(scratch, "small.puml").write_text(create_guarded_design("x0"))
        for limit in (limit for limit in LIMITS if re.search(args.only, limit.name)):
            within, past = (run_at_size(args.lariat.resolve(), limit, size, Path(scratch)) for size in limit.sizes)
            print(f"| {limit.name} | {limit.sizes[0]:,} | {within[1]} | {limit.sizes[1]:,} | {past[1]} | {past[2]} |", flush=True)
            if within[0] not in (0, 1) or past[0] != 2:
                failure_count += 1
                print(f"FAILED: exits {within[0]} and {past[0]}; {within[2]}", flush=True)
    return 1 if failure_count else 0


if __name__ == "__main__":
    sys.exit(main())
