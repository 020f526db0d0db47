"""Which names a piece of code uses, and whether it could find a function that it does not name."""

import ast
import re
from collections.abc import Sequence

from claimcube.results.dependencies.summaries import Mentions

_WORD = re.compile(r"[^\W\d]\w*")
# Each gives a module, or its names, from something other than an import statement.
_BUILT_IN = {"globals", "eval", "exec", "__import__"}
_OPEN_A_MODULE = {"__dict__", "__dir__", "__getattribute__"}
_AT_THE_TOP = {"locals", "vars", "dir"}
_ANYWHERE = {
    *("__globals__", "f_globals", "f_locals", "__main__", "getmodule", "getmembers"),
    *("import_module", "module_from_spec", "load_module", "run_path", "run_module", "resolve_name"),
    *("fire", "doctest", "unittest", "pytest"),  # which search the script that calls them
}


def imports_in(tree: ast.Module) -> list[tuple[str, str]]:
    """One name may be bound to several things, in different functions or branches."""
    aliases = (node for node in ast.walk(tree) if isinstance(node, ast.alias))
    bound = set()
    for alias in aliases:
        first, last = alias.name.partition(".")[0], alias.name.rpartition(".")[2]
        bound.add((alias.asname, last) if alias.asname else (first, first))
    return sorted(bound)


def _chain(node: ast.expr) -> list[str]:
    """The names in `a.b.c`; none unless it begins with a plain name."""
    if isinstance(node, ast.Attribute):
        start = _chain(node.value)
        return start and [*start, node.attr]
    return [node.id] if isinstance(node, ast.Name) else []


def _as_imported(chain: list[str], imports: Sequence[tuple[str, str]]) -> list[list[str]]:
    """What it may stand for, if an import bound its first name. A star may have bound any."""
    if not chain:
        return []
    meant = [[name, *chain[1:]] for alias, name in imports if alias == chain[0]]
    return [*meant, chain] if ("*", "*") in imports else meant


def _passes_its_name(node: ast.AST) -> bool:
    """A library that is given `__name__` can find the module by it."""
    if not isinstance(node, ast.Call) or _chain(node.func)[-1:] in (["getLogger"], ["get_logger"]):
        return False
    given = *node.args, *(keyword.value for keyword in node.keywords)
    return any(isinstance(each, ast.Name) and each.id == "__name__" for each in given)


def _words_in(nodes: Sequence[ast.AST]) -> set[str]:
    """Of strings, as in `__all__` or a formula that a library evaluates. Not of docstrings."""
    unused = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
    values = (n.value for n in nodes if isinstance(n, ast.Constant) and id(n) not in unused)
    return {word for value in values if isinstance(value, str) for word in _WORD.findall(value)}


def mentions_in(
    statements: Sequence[ast.AST], imports: Sequence[tuple[str, str]], at_the_top: bool = False
) -> Mentions:
    nodes = [node for statement in statements for node in ast.walk(statement)]
    plain = {node.id for node in nodes if isinstance(node, ast.Name)}
    names = plain | {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    for node in nodes:
        if isinstance(node, ast.alias):
            names.update(node.name.split("."))
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.update(node.module.split("."))
    dotted = {id(node.value) for node in nodes if isinstance(node, ast.Attribute)}
    values, reflects = set(), False
    for node in nodes:
        if isinstance(node, ast.Name | ast.Attribute) and id(node) not in dotted:
            for chain in _as_imported(_chain(node), imports):
                reflects |= "modules" in chain[:2] and chain[0] in ("sys", "modules")
                dunders = [place for place, name in enumerate(chain) if name in _OPEN_A_MODULE]
                values.add(chain[dunders[0] - 1] if dunders else chain[-1])
    reflects |= bool(plain & _BUILT_IN or names & _ANYWHERE)
    reflects |= at_the_top and bool(plain & _AT_THE_TOP)
    reflects |= any(map(_passes_its_name, nodes))
    runs_late = any(getattr(node, "name", "") == "__del__" for node in nodes)
    return Mentions(
        sorted(names | _words_in(nodes)),
        sorted(values),
        reflects,
        runs_late or "__closure__" in names,
    )
