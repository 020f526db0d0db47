"""Take a Python file apart: what runs as it loads, and each function's body."""

import ast
import builtins
import hashlib
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec

from claimcube.results.dependencies.mentions import imports_in, mentions_in
from claimcube.results.dependencies.summaries import Details, Summary

Function = ast.FunctionDef | ast.AsyncFunctionDef
_SCOPES = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda
_ACTING = ast.Call, ast.NamedExpr, ast.Starred, ast.comprehension
_GENERIC = {"list", "tuple", "dict", "set", "frozenset", "type"}


def _digest(*parts: ast.AST | str) -> str:
    text = "".join(part if isinstance(part, str) else ast.dump(part) for part in parts)
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


def _functions_in(node: ast.AST, prefix: str = "") -> Iterator[tuple[Function, str]]:
    """The outermost ones, each with its classes' names."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function):
            yield child, prefix + child.name
        elif isinstance(child, ast.ClassDef):
            yield from _functions_in(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from _functions_in(child, prefix)


def _yields(body: list[ast.stmt]) -> bool:
    nodes: list[ast.AST] = list(body)
    for node in nodes:
        if isinstance(node, ast.Yield | ast.YieldFrom):
            return True
        if not isinstance(node, _SCOPES):
            nodes += ast.iter_child_nodes(node)
    return False


def _hollow(function: Function, keeps_docstring: bool = True) -> None:
    """Keep what shows without entering it: its docstring, and whether it is a generator."""
    has_docstring = ast.get_docstring(function, clean=False) is not None
    kept = function.body[:1] if has_docstring and keeps_docstring else []
    function.body = [*kept, ast.Expr(ast.Constant(_yields(function.body)))]


def parts_of(source: bytes) -> dict[str, str]:
    """A digest of each function, with its docstring; and under "", of the rest of the file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return {"": hashlib.sha256(source).hexdigest()}
    parts: dict[str, str] = {}
    for function, name in list(_functions_in(tree)):
        parts[name] = _digest(parts.get(name, ""), function)
        _hollow(function, keeps_docstring=False)
    return parts | {"": _digest(tree)}


def _computed_at_once(function: Function, defers_annotations: bool) -> list[ast.expr]:
    """Its defaults and annotations, which are computed as the file loads."""
    parts = [*function.args.defaults, *function.args.kw_defaults]
    if not defers_annotations:
        arguments = (node for node in ast.walk(function.args) if isinstance(node, ast.arg))
        parts += [function.returns, *(argument.annotation for argument in arguments)]
    return [part for part in parts if part]


def _only_binds_its_name(function: Function, bound: set[str], defers_annotations: bool) -> bool:
    if function.decorator_list or function.name.startswith("__"):
        return False
    parts = _computed_at_once(function, defers_annotations)
    nodes = [node for part in parts for node in ast.walk(part)]
    if any(isinstance(node, _ACTING) for node in nodes):
        return False
    return all(node.id in bound for node in nodes if isinstance(node, ast.Name))


def _is_a_plain_type(node: ast.expr) -> bool:
    """Such as `list[int] | None`."""
    match node:
        case ast.Name(name):
            return isinstance(vars(builtins).get(name), type)
        case ast.BinOp(left, ast.BitOr(), right):
            is_optional = isinstance(right, ast.Constant) and right.value is None
            return _is_a_plain_type(left) and (is_optional or _is_a_plain_type(right))
        case ast.Subscript(ast.Name(name), inner):
            return name in _GENERIC and _cannot_fail(inner)
    return False


def _cannot_fail(node: ast.expr) -> bool:
    match node:
        case ast.Constant() | ast.Name() | ast.UnaryOp(ast.USub(), ast.Constant(int() | float())):
            return True
        case ast.Tuple(items) | ast.List(items):
            return all(map(_cannot_fail, items))
    return _is_a_plain_type(node)


def _risks(spare: list[Function], tree: ast.Module) -> list[str]:
    """What they compute that could fail, as `np.Array` does, and no other function has tried."""

    def computed(functions: Iterable[Function]) -> set[str]:
        defers = _defers_annotations(tree)
        parts = (part for each in functions for part in _computed_at_once(each, defers))
        return {ast.dump(part) for part in parts if not _cannot_fail(part)}

    return sorted(computed(spare) - computed(e for e in tree.body if isinstance(e, Function)))


def _defers_annotations(tree: ast.Module) -> bool:
    return sys.version_info >= (3, 14) or any(
        getattr(each, "module", "") == "__future__" and "annotations" in _bound_by(each)
        for each in tree.body
    )


def _bound_by(statement: ast.stmt) -> Iterable[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [(alias.asname or alias.name).partition(".")[0] for alias in statement.names]
    if isinstance(statement, Function | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.AnnAssign) and not statement.value:
        return []
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
    return [target.id for target in targets if isinstance(target, ast.Name)]


def _spare_functions(tree: ast.Module) -> list[Function]:
    """Of a hollowed file: those that nothing else at its top names or binds."""
    defers = _defers_annotations(tree)
    bound, candidates = set(vars(builtins)), []
    for statement in tree.body:
        if isinstance(statement, Function) and _only_binds_its_name(statement, bound, defers):
            candidates.append(statement)
        bound.update(_bound_by(statement))
        deleted = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
        bound -= {node.id for node in deleted if isinstance(node.ctx, ast.Del)}
    counts = Counter(name for node in ast.walk(tree) for name in _names_of(node))
    stars = (
        node.lineno for node in ast.walk(tree) if isinstance(node, ast.alias) and node.name == "*"
    )
    last_star = max(stars, default=0)  # which may bind any name anew
    return [each for each in candidates if counts[each.name] == 1 and each.lineno > last_star]


def _names_of(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Name):
        return [node.id]
    if isinstance(node, ast.alias):
        return [(node.asname or node.name).partition(".")[0]]
    name = getattr(node, "name", None)
    return [name] if isinstance(name, str) else []


def summarised(source: bytes) -> bytes:
    """An encoded `Summary`. A file that cannot be compiled has no parts."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
            compile(tree, "<summary>", "exec", dont_inherit=True)
        summary = _summary(tree)
    except (SyntaxError, ValueError, RecursionError):  # whoever runs it gets Python's own message
        whole = hashlib.sha256(source).hexdigest()
        summary = Summary(
            whole, whole, whole, {}, {}, msgspec.Raw(msgspec.json.encode(Details({}, [])))
        )
    return msgspec.json.encode(summary)


def _summary(tree: ast.Module) -> Summary:
    whole = hashlib.sha256(ast.dump(tree).encode()).hexdigest()  # as records have it
    imports = imports_in(tree)
    bodies: dict[str, str] = {}
    inside: dict[str, list[ast.stmt]] = {}
    for function, name in list(_functions_in(tree)):
        bodies[name] = _digest(bodies.get(name, ""), function)  # a name may be defined twice
        inside[name] = inside.get(name, []) + function.body
        _hollow(function)
    with_all = _digest(tree)
    spare = _spare_functions(tree)
    tree.body = [statement for statement in tree.body if statement not in spare]
    found = {name: mentions_in(body, imports) for name, body in inside.items()}
    found[""] = mentions_in(tree.body, imports, at_the_top=True)
    for function in spare:  # whose defaults count once it is entered
        found[function.name] = mentions_in([function, *inside[function.name]], imports)
    details = msgspec.Raw(msgspec.json.encode(Details(found, imports)))
    headers = {function.name: _digest(function) for function in spare}
    return Summary(whole, _digest(tree, *_risks(spare, tree)), with_all, bodies, headers, details)
