#!/usr/bin/env python3
"""Checks that each top-level module imports only earlier ones, and that no sibling modules form a cycle.

The order is that of the table in docs/architecture.md. A re-export counts as an import of the module
that defines the name. Unit tests are exempt.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Each crate re-exports the modules of those before it, so all share one namespace.
SOURCE_ROOTS = [ROOT / "crates/model/src", ROOT / "crates/engine/src", ROOT / "src"]
Module = tuple[str, ...]


def read_layer_order() -> list[str]:
    """Returns the top-level modules in the order of the first column of the architecture table."""
    rows = (ROOT / "docs/architecture.md").read_text().splitlines()
    return [name for row in rows if row.startswith("| `") for name in re.findall(r"`(\w+)/`", row.split("|")[1])]


def read_modules() -> dict[Module, str]:
    """Returns the code of each module, without comments, string literals and unit tests."""
    modules: dict[Module, str] = {(): ""}
    for root, path in ((directory, file) for directory in SOURCE_ROOTS for file in directory.rglob("*.rs")):
        parts = path.relative_to(root).with_suffix("").parts
        if parts[-1] not in ("main", "lib", "tests"):
            code = re.split(r"^#\[cfg\(.*test.*\)\]\nmod \w+ \{", path.read_text(), flags=re.MULTILINE)[0]
            code = re.sub(r"""//.*|'\\?"'|"(?:\\[\s\S]|[^"\\])*\"""", "", code)
            modules[parts[:-1] if parts[-1] == "mod" else parts] = code
    return modules


def expand_use_tree(tree: str) -> Iterator[Module]:
    """Yields each path of a `use` tree, such as (a, b) and (a, c, d) for `a::{b, c::d}`."""
    prefixes: list[Module] = [()]
    path: Module = ()
    for token in re.findall(r"[\w*]+|[{},]", re.sub(r"\bas \w+", "", tree) + ","):
        if token == "{":
            prefixes.append(path)
        elif token in ",}":
            if len(path) > len(prefixes[-1]):
                yield path
            if token == "}":
                prefixes.pop()
            path = prefixes[-1]
        else:
            path += (token,)


def list_use_paths(code: str) -> Iterator[Module]:
    for tree in re.findall(r"\buse ([^;]+);", code):
        yield from expand_use_tree(tree)


def resolve_path(modules: dict[Module, str], module: Module, path: Module) -> Module | None:
    """Returns the module that defines the item `path`, as written in `module`; None for another crate."""
    if path[0] not in ("crate", "lariat", "super", "self") and (*module, path[0]) not in modules:
        return None
    for name in path:
        if name in ("crate", "lariat"):
            module = ()
        elif name == "super":
            module = module[:-1]
        elif (*module, name) in modules:
            module = (*module, name)
        elif name != "self":
            imported = next((other for other in list_use_paths(modules[module]) if other[-1] == name), None)
            return module if imported is None or imported == path else resolve_path(modules, module, imported)
    return module


def list_imports(modules: dict[Module, str]) -> Iterator[tuple[Module, Module]]:
    for module, code in modules.items():
        inline_paths = re.findall(r"\b(?:crate|lariat|super)(?:::\w+)+", re.sub(r"\buse [^;]+;", "", code))
        for path in [*list_use_paths(code), *(tuple(text.split("::")) for text in inline_paths)]:
            if target := resolve_path(modules, module, path):
                yield module, target


def find_violations() -> Iterator[str]:
    modules, order = read_modules(), read_layer_order()
    layers = {path.name for root in SOURCE_ROOTS for path in root.iterdir() if path.is_dir()}
    if layers != set(order):
        yield f"the sources and docs/architecture.md differ in the modules {sorted(layers ^ set(order))}"
    sibling_imports: dict[Module, set[Module]] = {}
    for source, target in sorted(set(list_imports(modules))):
        depth = next((index for index, pair in enumerate(zip(source, target)) if pair[0] != pair[1]), None)
        if depth == 0 and {source[0], target[0]} <= set(order):
            if order.index(source[0]) < order.index(target[0]):
                yield f"{'::'.join(source)} imports {'::'.join(target)}, which comes later"
        elif depth is not None:
            sibling_imports.setdefault(source[: depth + 1], set()).add(target[: depth + 1])
    while True:
        try:
            TopologicalSorter(sibling_imports).prepare()
            return
        except CycleError as error:
            cycle = error.args[1][::-1]
            yield "import cycle: " + " -> ".join("::".join(module) for module in cycle)
            sibling_imports[cycle[0]].remove(cycle[1])


def main() -> None:
    if violations := list(find_violations()):
        sys.exit("\n".join(violations))


if __name__ == "__main__":
    main()
