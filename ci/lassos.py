#!/usr/bin/env python3
"""Confirm on generated graphs and models that every printed lasso is a closed path.

    ci/lassos.py target/release/lariat --count 10000

The script computes the transition relation of each model itself, and takes only the printed lines
from `lariat check --json`. It confirms each edge, the closure of the cycle, weak fairness under
`--fair`, and that the lasso violates the formula. A cycle may leave a variable unrestored only if
the report names it, no guard or proposition depends on it, and it does not recur in 10,000 steps.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

MAX_RECURRENCE_STEPS = 10_000
TIMEOUT_SECONDS = 120

Json = dict[str, Any]
State = dict[str, Any]
# The values of the propositions p and q in one state.
Letter = tuple[bool, bool]
# Whether a formula holds, given the letters of a lasso with its cycle once, and those of the cycle.
Semantics = Callable[[list[Letter], list[Letter]], bool]

FORMULAS: dict[str, Semantics] = {
    "[] <> {p}": lambda _, cycle: any(p for p, _ in cycle),
    "<> [] {q}": lambda _, cycle: all(q for _, q in cycle),
    "<> ({p} && {q})": lambda path, _: any(p and q for p, q in path),
    "[] ({p} -> <> {q})": lambda path, cycle: (
        any(q for _, q in cycle) or next((q for p, q in reversed(path) if p or q), True)
    ),
    "([] <> {p}) -> ([] <> {q})": lambda _, cycle: (
        any(q for _, q in cycle) or not any(p for p, _ in cycle)
    ),
}


class InvalidLassoError(Exception):
    """A printed counterexample is no lasso of the model."""


def require_condition(condition: object, message: str) -> None:
    if not condition:
        raise InvalidLassoError(message)


@dataclass
class Graph:
    successors: dict[str, list[str]]
    letters: dict[str, Letter]
    initial_nodes: list[str]
    file_name = "graph.ks"
    propositions = ("p", "q")

    def format_text(self) -> str:
        lines = ["var p, q : bool"]
        for node, targets in self.successors.items():
            label = ", ".join(name for name, value in zip("pq", self.letters[node]) if value)
            lines.append(f"state {node} {{{label}}}" + f" -> {', '.join(targets)}" * bool(targets))
        return "\n".join([*lines, f"init {', '.join(self.initial_nodes)}\n"])

    def confirm_lasso(self, trace: Json, _is_fair: bool) -> tuple[list[Letter], int]:
        """Return the letter of each state and the index at which the cycle starts."""
        nodes = [trace["initial"][0]["value"].split()[0]]
        require_condition(nodes[0] in self.initial_nodes, f"{nodes[0]} is not initial")
        for line in trace["lines"]:
            target = line["changes"][0]["value"].split()[0] if line["changes"] else nodes[-1]
            require_condition(target in self.successors[nodes[-1]], f"no edge {nodes[-1]} -> {target}")
            nodes.append(target)
        start = trace["cycle_start"]
        require_condition(nodes[start] == nodes[-1], f"the cycle leads from {nodes[start]} to {nodes[-1]}")
        if start == len(trace["lines"]):
            require_condition(not self.successors[nodes[-1]], f"{nodes[-1]} is no dead end")
        return [self.letters[node] for node in nodes], start


def generate_graph(generator: random.Random) -> Graph:
    nodes = [f"s{index}" for index in range(generator.randint(3, 9))]
    return Graph(
        {node: generator.sample(nodes, generator.choice([0, *[1, 2, 2, 3] * 4])) for node in nodes},
        {node: (generator.random() < 0.5, generator.random() < 0.3) for node in nodes},
        generator.sample(nodes, generator.randint(1, 2)),
    )


@cache
def compile_expression(expression: str) -> CodeType:
    return compile(expression, "<generated>", "eval")


def evaluate_expression(expression: str, state: State) -> Any:
    """Generated expressions mean the same in Python and in Promela."""
    return eval(compile_expression(expression), {}, state)


@dataclass
class ProgramEdge:
    """An edge of the process whose location is the variable `pc`."""

    pc: str
    source: int
    target: int
    guard: str = "1"
    assignments: list[tuple[str, str]] = field(default_factory=list)

    def is_enabled(self, state: State) -> bool:
        return state[self.pc] == self.source and bool(evaluate_expression(self.guard, state))

    def compute_successor(self, state: State) -> State:
        values = {name: evaluate_expression(value, state) for name, value in self.assignments}
        return {**state, **values, self.pc: self.target}


@dataclass
class Program:
    file_name: str
    propositions: tuple[str, str]
    initial: State
    lines: list[str]
    # By line number.
    statements: dict[int, ProgramEdge] = field(default_factory=dict)

    def add_line(self, text: str, statement: ProgramEdge) -> None:
        self.lines.append(text)
        self.statements[len(self.lines)] = statement

    def format_text(self) -> str:
        return "\n".join(self.lines) + "\n"

    def list_enabled_processes(self, state: State) -> set[str]:
        return {each.pc for each in self.statements.values() if each.is_enabled(state)}

    def confirm_lasso(self, trace: Json, is_fair: bool) -> tuple[list[Letter], int]:
        """Return the letter of each state and the index at which the cycle starts."""
        states, cycle = [self.initial], []
        for index, line in enumerate(trace["lines"]):
            if line["process"] == "never":
                continue
            statement, state = self.statements[line["line"]], states[-1]
            require_condition(statement.is_enabled(state), f"step {line['step']} is disabled")
            states.append(statement.compute_successor(state))
            printed: State = state | {it["name"]: it["value"] for it in line["changes"]}
            for name in states[-1].keys() & DATA_VARIABLES:
                is_equal = int(printed[name]) == states[-1][name]
                require_condition(is_equal, f"step {line['step']} prints a wrong value of {name}")
            if index >= trace["cycle_start"]:
                cycle.append(statement)
        start = len(states) - 1 - len(cycle)
        self.confirm_closure(states[start], states[-1], cycle, trace["details"])
        if is_fair or not cycle:
            waiting = set.intersection(*map(self.list_enabled_processes, states[start:]))
            waiting -= {statement.pc for statement in cycle}
            require_condition(not waiting, f"{waiting} stay enabled and never move")
        p, q = self.propositions
        return [(evaluate_expression(p, it), evaluate_expression(q, it)) for it in states], start

    @staticmethod
    def confirm_closure(
        first: State, last: State, cycle: list[ProgramEdge], details: list[str]
    ) -> None:
        drifting = {name for name in first if first[name] != last[name]}
        named = re.search(r"does not restore (.*?): ", "\n".join(details))
        names = {name.split(":")[-1] for name in named[1].split(", ")} if named else set()
        require_condition(names == drifting, f"{drifting} are not restored, and {names} are named")
        require_condition(drifting <= SLICED_VARIABLES, f"{drifting} are not all sliced")
        state = first
        for _ in range(MAX_RECURRENCE_STEPS // len(cycle) if drifting else 0):
            for statement in cycle:
                require_condition(statement.is_enabled(state), "the cycle cannot be repeated")
                state = statement.compute_successor(state)
            recurring = {name for name in drifting if state[name] == first[name]}
            require_condition(not recurring, f"{recurring} recur within {MAX_RECURRENCE_STEPS} steps")


# No guard or proposition depends on these. `temp0` to `temp2` are dead between their uses.
SLICED_VARIABLES = {"ticks", "phase", "total", "copy"}
DATA_VARIABLES = SLICED_VARIABLES | {"x", "y", "temp0", "temp1", "temp2"}


def generate_condition(generator: random.Random) -> str:
    operator = generator.choice(["==", "!=", "<="])
    return f"({generator.choice('xy')} {operator} {generator.randrange(3)})"


def generate_actions(generator: random.Random, temp: str, has_int: bool) -> list[tuple[str, str]]:
    """Return consecutive statements, each a variable and its new value, or "" and a guard."""
    actions: list[tuple[str, str]] = []
    for _ in range(generator.randint(1, 3)):
        target, source = generator.choice("xy"), generator.choice("xy")
        options = [
            [("", generate_condition(generator))],
            [(target, str(generator.randrange(3)))],
            [(target, f"({source} + 1) % 3")],
            [(temp, source), (target, f"({temp} + {generator.randrange(3)}) % 3")],
            [("phase", "(phase + 1) % 3"), ("copy", generator.choice(["phase", "ticks", source]))],
            [("ticks", f"(ticks + {generator.choice(['1', '64', source])}) % 256")],
            [("total", f"total + {generator.choice(['1', source])}")],
        ]
        actions += generator.choices(options, [3, 3, 3, 3, 2, 1, has_int])[0]
    return actions


def create_statement(pc: str, source: int, target: int, action: tuple[str, str]) -> ProgramEdge:
    if action[0]:
        return ProgramEdge(pc, source, target, assignments=[action])
    return ProgramEdge(pc, source, target, guard=action[1])


def generate_promela(generator: random.Random) -> Program:
    propositions = (generate_condition(generator), generate_condition(generator))
    lines = ["byte x, y, ticks, phase, copy; int total;"]
    program = Program("model.pml", propositions, dict.fromkeys(DATA_VARIABLES, 0), lines)
    for pid in range(generator.randint(1, 3)):
        program.initial[f"pc{pid}"] = 0
        lines.append(f"active proctype process{pid}() {{ byte temp{pid}; do")
        for _ in range(generator.randint(1, 2)):
            lines.append("::")
            actions, source = generate_actions(generator, f"temp{pid}", True), 0
            for index, action in enumerate(actions, 1):
                target = len(lines) if index < len(actions) else 0
                statement = create_statement(f"pc{pid}", source, target, action)
                program.add_line(" = ".join(filter(None, action)) + ";", statement)
                source = target
        lines.append("od }")
    q = propositions[1]
    lines.append(f"never {{ do :: true :: !{q} -> break od; accept: do :: !{q} od }}")
    return program


def generate_kripke_program(generator: random.Random) -> Program:
    propositions = (generate_condition(generator), generate_condition(generator))
    variables, branch_count = sorted(DATA_VARIABLES - {"total"}), generator.randint(2, 3)
    lines = [
        f"var {', '.join(variables)} : 0..255",
        "init " + " and ".join(f"{name} = 0" for name in variables),
        "program {",
    ]
    pcs = [f"pc{pid}" for pid in range(branch_count)]
    initial = dict.fromkeys([*variables, "main"], 0) | dict.fromkeys(pcs, -1)
    program = Program("program.ks", propositions, initial, lines)
    program.add_line("cobegin", ProgramEdge("main", 0, 1, assignments=[(pc, "0") for pc in pcs]))
    for pid, pc in enumerate(pcs):
        program.add_line("while true do", ProgramEdge(pc, 0, 1))
        actions = generate_actions(generator, f"temp{pid}", False)
        for index, action in enumerate(actions, 1):
            text = " := ".join(action).replace("%", "mod") if action[0] else f"wait{action[1]}"
            statement = create_statement(pc, index, (index + 1) % (len(actions) + 1), action)
            program.add_line(text + ";", statement)
        lines.append("endwhile ||" if pid + 1 < branch_count else "endwhile coend }")
    return program


def check_seed(lariat: Path, seed: int, directory: Path, counts: Counter[str]) -> None:
    generator = random.Random(seed)
    generators = [generate_graph, generate_promela, generate_graph, generate_kripke_program]
    model: Graph | Program = generators[seed % 4](generator)  # type: ignore[assignment]
    path = directory / model.file_name
    path.write_text(model.format_text(), encoding="utf-8")
    p, q = model.propositions
    semantics = {formula.format(p=p, q=q): holds for formula, holds in FORMULAS.items()}
    command = [str(lariat), "check", str(path), "--json", "--threads", "1", "--memory", "1G"]
    command += [argument for formula in semantics for argument in ("--ltl", formula)]
    if path.suffix == ".pml":
        semantics["never"] = lambda _, cycle: any(q for _, q in cycle)
        command += ["--property", "never"]
    for options in ([], ["--fair"]):
        result = subprocess.run(
            command + options, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False
        )
        require_condition(result.returncode in (0, 1), f"exit {result.returncode}: {result.stderr}")
        for entry in json.loads(result.stdout)["results"]:
            trace = entry.get("counterexample")
            if trace is None or trace["cycle_start"] is None:
                continue
            counts["lassos"] += 1
            counts["drifting"] += any("does not restore" in it for it in trace["details"])
            try:
                letters, start = model.confirm_lasso(trace, bool(options))
                holds = semantics[entry["property"]](letters, letters[start:])
                require_condition(not holds, "the lasso satisfies the formula")
            except InvalidLassoError as error:
                raise InvalidLassoError(f"{entry['property']} {options}: {error}") from error


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lariat", type=Path)
    parser.add_argument("--count", type=int, default=100, help="the number of models")
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as directory:
        for seed in range(args.first_seed, args.first_seed + args.count):
            try:
                check_seed(args.lariat.resolve(), seed, Path(directory), counts)
            except InvalidLassoError as error:
                counts["failures"] += 1
                print(f"seed {seed}: {error}", flush=True)
    print(
        f"{args.count} models, {counts['lassos']} lassos, {counts['drifting']} of them with a "
        f"named sliced variable, {counts['failures']} models failed"
    )
    return 0 if counts["lassos"] and not counts["failures"] else 1


if __name__ == "__main__":
    sys.exit(main())
