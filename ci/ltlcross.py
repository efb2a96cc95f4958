#!/usr/bin/env python3
"""Compare `lariat ltl` with Spot, whose tools must be on PATH.

Fails if `ltlcross` finds an error, or if on the published patterns lariat's
automata total more than 1.25 times the states of `ltl2tgba`'s.
"""

import argparse
import shlex
import subprocess
import sys

MAX_RATIO = 1.25
PATTERN_SETS = ["dac", "eh", "hkrss", "lily", "p", "sb", "sejk"]
# lariat's options, and ltl2tgba's for the same kind of acceptance.
ACCEPTANCE_OPTIONS = {
    "generalised": ("--acceptance generalised", "--tgba"),
    "buchi": ("--acceptance buchi", "--buchi"),
    "state-buchi": ("--acceptance state-buchi", "--sba"),
}


def run_command(command: list[str], stdin: str = "") -> str:
    return subprocess.run(
        command, input=stdin, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def list_patterns(name: str) -> list[str]:
    return run_command(
        ["genltl", f"--{name}-patterns", "--full-parentheses"]
    ).splitlines()


def generate_formulas(first: int, count: int) -> list[str]:
    """Returns `count` distinct formulas of a fixed sequence, from index `first`."""
    options = ["--seed=1", "--tree-size=10..25", "--simplify=0", "--full-parentheses"]
    command = ["randltl", "4", *options, f"--formulas={first + count}"]
    return run_command(command).splitlines()[first:]


def check_against_spot(lariat: str, formulas: list[str]) -> bool:
    """Returns whether ltlcross finds no error on `formulas` and their negations."""
    forms = [
        ACCEPTANCE_OPTIONS["generalised"][0],
        ACCEPTANCE_OPTIONS["buchi"][0],
        "--as never",
    ]
    translators = [f"{shlex.quote(lariat)} ltl {form} %f >%O" for form in forms]
    options = ["--quiet", "--timeout=60", "--fail-on-timeout", "--states=20"]
    command = ["ltlcross", *options, "--reference=ltl2tgba %f >%O", *translators]
    result = subprocess.run(command, input="\n".join(formulas), text=True, check=False)
    verdict = "no error" if result.returncode == 0 else "ERRORS"
    print(f"ltlcross: {verdict} on {len(formulas)} formulas", flush=True)
    return result.returncode == 0


def count_states(translator: str, formulas: list[str]) -> int:
    command = ["ltldo", f"{translator} %f >%O", "--stats=%s"]
    return sum(map(int, run_command(command, "\n".join(formulas)).split()))


def check_state_ratio(lariat: str, kind: str, sets: list[str], negate: bool) -> bool:
    """Prints a row of state counts. Returns whether the ratio is within MAX_RATIO."""
    lariat_options, spot_options = ACCEPTANCE_OPTIONS[kind]
    rows = []
    for name in sets:
        formulas = [
            f"!({formula})" if negate else formula for formula in list_patterns(name)
        ]
        lariat_states = count_states(
            f"{shlex.quote(lariat)} ltl {lariat_options}", formulas
        )
        rows.append((lariat_states, count_states(f"ltl2tgba {spot_options}", formulas)))
    lariat_states, spot_states = map(sum, zip(*rows, strict=True))
    cells = " | ".join(
        f"{left}/{right}" for left, right in [*rows, (lariat_states, spot_states)]
    )
    label = f"{kind}, negated" if negate else kind
    print(f"| {label} | {cells} | {lariat_states / spot_states:.3f} |", flush=True)
    return lariat_states <= MAX_RATIO * spot_states


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lariat", help="the path of the binary")
    parser.add_argument(
        "size", type=int, nargs="?", default=5000, help="random formulas"
    )
    parser.add_argument("--first", type=int, default=0, help="random formulas to skip")
    parser.add_argument("--sets", nargs="*", default=PATTERN_SETS, help="pattern sets")
    parser.add_argument("--only", choices=["random", "patterns", "states"])
    args = parser.parse_args()
    results = []
    if args.only in (None, "states") and args.sets:
        print(f"| acceptance | {' | '.join(args.sets)} | total | ratio |")
        print("| --- " * (len(args.sets) + 3) + "|")
        for kind in ACCEPTANCE_OPTIONS:
            results += [
                check_state_ratio(args.lariat, kind, args.sets, negate)
                for negate in (False, True)
            ]
    if args.only in (None, "patterns") and args.sets:
        formulas = [formula for name in args.sets for formula in list_patterns(name)]
        results.append(check_against_spot(args.lariat, formulas))
    if args.only in (None, "random") and args.size > 0:
        formulas = generate_formulas(args.first, args.size)
        results.append(check_against_spot(args.lariat, formulas))
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
