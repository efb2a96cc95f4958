#!/usr/bin/env python3
"""Mutation testing of the reductions: disables each rule in turn, and requires the generated test to fail.

A copy of the workspace gets all the edits at once, each behind a switch that is read at run time, so
one build serves them all. Prints a Markdown table, and exits with 1 if a mutant survives.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
TEST = "reduction::reduction_changes_no_verdict_note_or_unreached_statement"
CRATE_ROOTS = ("crates/model/src/lib.rs", "crates/engine/src/lib.rs")
SWITCH = """
fn is_mutated(rule: &str) -> bool {
    static RULE: std::sync::OnceLock<String> = std::sync::OnceLock::new();
    RULE.get_or_init(|| std::env::var("MUTATED_RULE").unwrap_or_default()) == rule
}
"""


class Mutant(NamedTuple):
    """The code between « and » becomes `replacement`, or is skipped. White space does not count."""

    rule: str
    code: str
    replacement: str = ""


MUTANTS: dict[str, list[Mutant]] = {
    "crates/engine/src/por/stubborn_sets.rs": [
        Mutant("cycle proviso", "«self.closes_loop(set, mover, successors, offset)»", "false"),
        Mutant("cycle proviso for a self-loop", "«usize::from(pid != mover)»", "1"),
        Mutant("visibility of an enabled step", "dependencies.is_visible && («has_steps» ||", "false"),
        Mutant("visibility of a receiver's step", "has_steps || «dependencies.may_receive»", "false"),
        Mutant("closure under dependence", "set | «dependent[pid]»", "0"),
        Mutant("conflicts of a blocked channel operation", "«self.system.get_channel_length(state, channel) == length»", "false"),
        Mutant("conflicts of a blocked exit", "«pid + 1 < self.count_processes()»", "false"),
        Mutant("locals distinguish instances", "«system.read_local(state, pid, local) == value»", "true"),
    ],
    "crates/engine/src/por/generator.rs": [
        Mutant("full expansion at `timeout`", "«self.inner.has_timed_out()»", "false"),
    ],
    "crates/model/src/reduce/step_merging.rs": [
        Mutant("iteration limit of merged loops", "«limit_iterations(edge, counter, ITERATION_LIMITS[kind])»"),
        Mutant("visibility of merged steps", "others.fold(«visible_accesses»,", "AccessMask::default()"),
        Mutant("conflicts between instances of a process type", "«!footprints.is_singleton»", "false"),
        Mutant("edges with different blocking conditions", "if «has_common_condition» {", "true"),
        Mutant("conflicts of a local step's first statement", "|conflicts| «conflicts.intersects_mask(&other_accesses)»", "false"),
        Mutant("conflicts of a local step's later statements", "!«has_later_conflict(intermediate_locations)»", "false"),
        Mutant("no merging into an atomic loop", "«heads.contains(&location_index)»", "false"),
    ],
    "crates/model/src/analysis/dependence.rs": [
        Mutant("future accesses of later steps", "«updated.0 |= target.future_accesses;»"),
        Mutant("future accesses of spawned processes", "«self.spawned_dependencies[child.0].0»", "AccessMask::default()"),
        Mutant("conflicts of a spawned receiver", "«self.spawned_dependencies[child.0].1»", "AccessMask::default()"),
        Mutant("conflicts after an atomic edge", "«edge.is_atomic» || (sends", "false"),
        Mutant("conflicts of a sender that receives a reply", "«may_receive_reply[edge.target.0]»", "false"),
    ],
    "crates/model/src/analysis/footprint.rs": [
        Mutant("read-write conflict", "«self.conflicts |= AccessMask::from_write(resource);»"),
        Mutant("write-read conflict", "«AccessMask::from_read(resource)» | AccessMask::from_write(resource)", "AccessMask::default()"),
        Mutant("write-write conflict", "AccessMask::from_read(resource) | «AccessMask::from_write(resource)»", "AccessMask::default()"),
        Mutant("the process count depends on spawns", "«self.add_read(SPAWNS);»"),
        Mutant("the process count depends on exits", "«self.add_read(EXITS);»"),
        Mutant("a remotely accessed local is shared", "|= «lvalue.process.is_some()»", "false"),
        Mutant("a non-constant index accesses every cell", "map_or(«0..count»,", "0..1"),
        Mutant("reads of guards", "«self.add_node_accesses(site, node, &mut footprint)»"),
        Mutant("reads of actions", "«self.add_expr_accesses(site, expr, footprint)»"),
        Mutant("`else` and `unless` read enabledness", "«index < priority_edge_count»", "false"),
        Mutant("an atomic sequence reads enabledness", "«self.is_intermediate[process_type.0][location_id.0]»", "false"),
        Mutant("enabledness reads the opposite channel end", "«footprint.accesses |= AccessMask::from_read(opposite_end);»"),
        Mutant("enabledness of a send reads the receiver set", "«footprint.add_read(channel_resources.first_resource + RECEIVERS);»"),
        Mutant("entering a location writes the receiver set", "«footprint.add_footprint(&entry_footprints[edge.target.0]);»"),
        Mutant("a transfer writes its channel end", "«footprint.add_write(channel_resources.first_resource + accessed_end);»"),
        Mutant("a sorted send writes both ends", "«*sorted»", "false"),
        Mutant("a random receive writes both ends", "«pattern.is_random_receive»", "false"),
        Mutant("a rendezvous or unknown channel conflicts at both ends", "«footprint.conflicts |= AccessMask::from_write(opposite_end)»"),
        Mutant("`len` and polls read the tail", "[«TAIL», HEAD]", "HEAD"),
        Mutant("`len` and polls read the head", "[TAIL, «HEAD»]", "TAIL"),
        Mutant("a local channel reads the process count", "surviving_channel_count as i64 { «footprint.add_process_count_read();»"),
        Mutant("local channels are resources", ".take(«MAX_RESOURCES_PER_GROUP»)", "0"),
        Mutant("leaving an observed location", "for location_id in [«source», target]", "target"),
        Mutant("entering an observed location", "for location_id in [source, «target»]", "source"),
        Mutant("accept labels", "«definition[source].accept != definition[target].accept»", "false"),
        Mutant("progress labels", "«definition[source].progress != definition[target].progress»", "false"),
        Mutant("a remote label reads the process count", "*location)]); «footprint.add_process_count_read();»"),
        Mutant("a remote variable reads the process count", "footprint.add_read(cell)); «lvalue.process.iter().for_each(|_| footprint.add_process_count_read());»"),
        Mutant("`_nr_pr` reads the process count", "Expr::ProcessCount => «footprint.add_process_count_read()»"),
        Mutant("`run` writes `SPAWNS`", "«footprint.add_write(SPAWNS);»"),
        Mutant("`run` reads `EXITS`", "«footprint.add_read(EXITS);»"),
        Mutant("`run` has the accesses of the child's setup", "«self.add_action_accesses(site, action, footprint)»"),
        Mutant("`run` writes the receiver set", "«footprint.add_footprint(&self.compute_entry_footprint(site, &definition[definition.start]),);»"),
        Mutant("an exit writes `EXITS`", "«footprint.add_commuting_write(EXITS);»"),
    ],
    "crates/model/src/reduce/slicing.rs": [
        Mutant("propositions are relevant", "«flow.mark_relevant(EvaluationSite::default(), expr)»"),
        Mutant("guards are relevant", "«self.mark_relevant(site, &edge.guard);»"),
        Mutant("channel expressions are relevant", "«self.mark_relevant(site, transfer.get_channel());»"),
        Mutant("assertions are relevant", "«self.mark_relevant(site, condition)»"),
        Mutant("a pattern's values are relevant", "«self.mark_relevant(site, value);»"),
        Mutant("matched fields are relevant", "«self.relevant.extend(iter_field_items(self.ranges, site, index));»"),
        Mutant("polled fields are relevant", "«field.1.is_some()»", "false"),
        Mutant("sorted fields are relevant", "|_| «*sorted»", "false"),
        Mutant("inputs of a run-time check are relevant", "«!error_inputs.contains(id)»", "true"),
        Mutant("data flow through assignments", "«self.sources.entry(DataItem::Variable(target)).or_default().extend(inputs);»"),
        Mutant("data flow into messages", "«self.add_flow(site, value, field)»"),
        Mutant("data flow out of messages", "«inputs.extend(iter_field_items(self.ranges, site, *index))»"),
        Mutant("data flow into parameters", "«self.add_flow(site, value, DataItem::Variable(lvalue.variable))»"),
        Mutant("a sliced action keeps its run-time checks", "«build_residual_check(self.ranges, site, &action)»", "None"),
        Mutant("a fallible value is not sliced", "&& !«self.ranges.can_expr_fail(site, value)»", "false"),
    ],
    "crates/model/src/reduce/dead_variables.rs": [
        Mutant("a private global requires a singleton process type", "«singleton_types[user.0]»", "true"),
        Mutant("an observed variable is shared", "chain(model.last_mover).for_each(|variable| «record_use(variable, None)»"),
        Mutant("a remotely read local is not private", "|_| «lvalue.process.is_none()»", "true"),
        Mutant("writing a cell leaves the array live", "«!lvalue.indices.is_empty()»", "false"),
        Mutant("guards keep a variable live", "«self.mark_live(&mut live, edge.iter_test_operands().flat_map(iter_loaded_variables));»"),
        Mutant("actions keep a variable live", "«self.mark_live(live, other.get_operands().into_iter().flat_map(iter_loaded_variables),)»"),
        Mutant("run-time checks keep a variable live", "«self.mark_live(live, fallible_operands.iter().flat_map(iter_error_inputs))»"),
        Mutant("a dead assignment keeps its run-time checks", "«build_residual_check(self.ranges, site, action)»", "None"),
        Mutant("liveness is iterated to a fixpoint", "«live[location_index].count_ones(..) != previous»", "false"),
    ],
}  # fmt: skip


def insert_switches(source: str, mutants: list[Mutant]) -> str:
    insertions: list[tuple[int, str]] = []
    for rule, code, replacement in mutants:
        parts = [r"\s*".join(map(re.escape, re.findall(r"\w+|\S", item))) for item in re.split("[«»]", code)]
        matches = list(re.finditer(r"{}\s*({})\s*{}".format(*parts), source))
        if len(matches) != 1:
            sys.exit(f"the code for '{rule}' is found {len(matches)} times: {code}")
        start, end = matches[0].span(1)
        choice = f'if crate::is_mutated("{rule}") {{ {replacement} }} else {{ '
        insertions += [(start, f"({choice}"), (end, " })")] if replacement else [(start, choice), (end, " }")]
    for offset, text in sorted(insertions, reverse=True):
        source = source[:offset] + text + source[offset:]
    return source


def copy_file(source: str, target: str) -> None:
    """Copies `source` to `target` with the switches. An unchanged file is not rewritten, which saves a rebuild."""
    name, content = Path(source).relative_to(ROOT).as_posix(), Path(source).read_bytes()
    if name in MUTANTS:
        content = insert_switches(content.decode(), MUTANTS[name]).encode()
    if name in CRATE_ROOTS:
        content += SWITCH.encode()
    if not Path(target).exists() or Path(target).read_bytes() != content:
        Path(target).write_bytes(content)


def build_test_binary(copy: Path) -> str:
    """Builds the mutated workspace in `copy`, and returns the path of its test binary."""
    if missing_files := [name for name in MUTANTS if not (ROOT / name).exists()]:
        sys.exit(f"no such file: {', '.join(missing_files)}")
    skipped = shutil.ignore_patterns(".git", "target")
    shutil.copytree(ROOT, copy, ignore=skipped, copy_function=copy_file, dirs_exist_ok=True)
    # The dependencies are copied, not shared: Cargo would take the mutated crates for the real ones.
    compiled, target = ROOT / "target/release", copy.resolve() / "target"
    if compiled.exists() and not target.exists():
        shutil.copytree(compiled, target / "release", ignore=shutil.ignore_patterns("*lariat*", "suite-*"))
    command = ["cargo", "test", "--release", "--no-run", "--test", "suite", "--target-dir", str(target)]
    command.append("--message-format=json-render-diagnostics")
    built = subprocess.run(command, cwd=copy, check=False, capture_output=True, text=True)
    if built.returncode != 0:
        sys.exit(built.stderr)
    messages = map(json.loads, built.stdout.splitlines())
    return next(str(message["executable"]) for message in messages if message.get("executable") and message["profile"]["test"])


def find_first_failure(binary: str, rule: str, seeds: str) -> tuple[str, str] | None:
    """Returns the first of `seeds` that fails with `rule` mutated, and what differs there from the full search."""
    environment = os.environ | {"MUTATED_RULE": rule, "LARIAT_SEEDS": seeds, "RUST_BACKTRACE": "0"}
    result = subprocess.run([binary, TEST], env=environment, check=False, capture_output=True, text=True)
    if found := re.search(r"seed (\d+), (\w+):", result.stdout):
        return found[1], found[2]
    if " 1 passed" not in result.stdout:
        sys.exit(f"with '{rule}' mutated, the test reported no result:\n{result.stdout}{result.stderr}")
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", default="0..5000", metavar="FROM..TO")
    parser.add_argument("--only", default="", metavar="REGEX", help="mutate only the rules that match")
    parser.add_argument("--copy", type=Path, default=ROOT / "target/mutants", help="where to build")
    parser.add_argument("--check-fragments", action="store_true", help="only check that each fragment matches once")
    arguments = parser.parse_args()
    if arguments.check_fragments:
        for name, mutants in MUTANTS.items():
            insert_switches((ROOT / name).read_text(), mutants)
        return
    binary = build_test_binary(arguments.copy)
    print("| file | mutated rule | first failing seed | what differs |\n| --- | --- | --- | --- |")
    last_seed = 0
    survivors = []
    for name, mutants in MUTANTS.items():
        for rule in (mutant.rule for mutant in mutants if re.search(arguments.only, mutant.rule)):
            seed, difference = find_first_failure(binary, rule, arguments.seeds) or ("none", "nothing")
            print(f"| `{name.partition('/src/')[2]}` | {rule} | {seed} | {difference} |", flush=True)
            if seed == "none":
                survivors.append(rule)
            else:
                last_seed = max(last_seed, int(seed))
    if find_first_failure(binary, "", f"{arguments.seeds.split('..')[0]}..{max(last_seed + 1, 64)}"):
        sys.exit("the test fails with no rule mutated")
    if survivors:
        sys.exit(f"surviving mutants: {'; '.join(survivors)}")


if __name__ == "__main__":
    main()
