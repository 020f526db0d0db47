"""Find the tests that are benchmarks, without importing any."""

import ast
import contextlib
import warnings
from pathlib import Path

from claimcube.errors import UsageError
from claimcube.git import git

_NAMES = frozenset({"benchmark", "codspeed_benchmark"})
Function = ast.FunctionDef | ast.AsyncFunctionDef


def benchmark_tests(project: Path) -> tuple[str, ...]:
    """Files with the mark, or with a test that takes the fixture or one that is built on it."""
    fixtures, trees = set(_NAMES), _naming(project, _NAMES)
    functions = [node for tree in trees.values() for node in _functions_in(tree)]
    own = [each for each in functions if _is_a_fixture(each)]
    # A project's own fixture of that name is often a data set.
    fixtures -= {each.name for each in own if not _takes(each, set(_NAMES))}
    while new := {each.name for each in own if _takes(each, fixtures)} - fixtures:
        fixtures |= new
    if wrappers := frozenset(fixtures - _NAMES):
        trees |= _naming(project, wrappers)
    return tuple(sorted(name for name, tree in trees.items() if _has_benchmarks(tree, fixtures)))


def _naming(project: Path, words: frozenset[str]) -> dict[str, ast.Module]:
    patterns = [f"-e{word}" for word in words]
    try:
        listed = git(project, "grep", "-lzwF", "--untracked", *patterns, "--", "*.py")
    except UsageError:  # which is how it says that there is none
        return {}
    trees = {}
    for name in filter(None, listed.split("\0")):
        source = (project / name).read_bytes()
        if b"def test" in source or b"fixture" in source:
            try:
                with warnings.catch_warnings(action="ignore"):
                    trees[name] = ast.parse(source)
            except (SyntaxError, ValueError):  # it may be one, and pytest will say what is wrong
                with contextlib.suppress(UsageError, SyntaxError, ValueError):
                    trees[name] = ast.parse(git(project, "show", f"HEAD:./{name}"))
    return trees


def _functions_in(tree: ast.Module) -> list[Function]:
    return [node for node in ast.walk(tree) if isinstance(node, Function)]


def _is_a_fixture(function: Function) -> bool:
    return any("fixture" in ast.unparse(each) for each in function.decorator_list)


def _takes(function: Function, names: set[str]) -> bool:
    arguments = *function.args.args, *function.args.kwonlyargs
    return any(argument.arg in names for argument in arguments)


def _has_benchmarks(tree: ast.Module, fixtures: set[str]) -> bool:
    tests = [each for each in _functions_in(tree) if each.name.startswith("test")]
    marks = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    is_marked = any(n.attr in _NAMES and ast.unparse(n.value).endswith("mark") for n in marks)
    return bool(tests) and (is_marked or any(_takes(test, fixtures) for test in tests))
