"""Parse a value into a tree. Python's parser reads it; only the forms below get through."""

import ast
import functools
import warnings
from collections.abc import Iterator
from dataclasses import astuple, dataclass

from claimcube.errors import UsageError, nearest
from claimcube.labels import Label, canonical

MAX_LENGTH = 10_000
MAX_DEPTH = 100
SELECTIONS = ("sel", "isel", "drop_sel")
REDUCTIONS = ("mean", "median", "std", "min", "max", "sum", "quantile", "count")
METHODS = (*SELECTIONS, *REDUCTIONS, "diff", "rank", "dropna", "where", "round")
FUNCTIONS = ("abs", "log", "exp", "sqrt")
# A method's arguments in xarray's order.
_ARGUMENTS = {
    "std": ("dim", "ddof"),
    "quantile": ("q", "dim"),
    "dropna": ("dim", "how"),
    "where": ("cond", "other"),
    "round": ("decimals",),
}
_DEFAULTS: dict[str, Label] = {"ddof": 0, "how": "any"}
_OPERATORS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
}  # fmt: skip


@dataclass(frozen=True)
class Span:
    start: Label | None
    stop: Label | None
    step: Label | None = None


Selector = Label | tuple[Label, ...] | Span


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Variable:
    name: str


@dataclass(frozen=True)
class Operation:
    """Point by point: arithmetic, a comparison, a function, "negate", "round" or "where"."""

    operator: str
    operands: tuple["Node", ...]


@dataclass(frozen=True)
class Select:
    operand: "Node"
    dim: str
    selector: Selector
    method: str

    @property
    def drops_dim(self) -> bool:
        return self.method != "drop_sel" and not isinstance(self.selector, tuple | Span)


@dataclass(frozen=True)
class Along:
    """A reduction over some dimensions, or "diff", "rank" or "dropna" along one."""

    operand: "Node"
    dims: tuple[str, ...]
    method: str
    option: Label | None = None  # `ddof`, `q` or `how`, unless it is the default


Node = Number | Variable | Operation | Select | Along


@functools.cache  # each preset reads its claim file again
def parse(text: str) -> Node:
    if len(text) > MAX_LENGTH:
        raise UsageError(f"is {len(text):,} characters long; at most {MAX_LENGTH:,}")
    if not text.strip():
        raise UsageError("is empty")
    try:
        with warnings.catch_warnings(action="ignore"):  # on Python's style, which this is not
            tree = ast.parse(f"({text}\n)", mode="eval")  # bracketed, so it may span lines
    except SyntaxError as problem:
        raise UsageError(f"cannot be read: {problem.msg}") from None
    except (ValueError, RecursionError, MemoryError):
        raise UsageError("cannot be read: it is nested too deeply, or is not text") from None
    if _depth(tree.body) > MAX_DEPTH:
        raise UsageError(f"is nested more than {MAX_DEPTH} deep")
    value = _node(tree.body)
    if not variables(value):
        raise UsageError("reads no variable, so it could never change")
    return value


def operands(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Select | Along):
        return (node.operand,)
    return node.operands if isinstance(node, Operation) else ()


def walk(node: Node) -> Iterator[Node]:
    yield node
    for operand in operands(node):
        yield from walk(operand)


def variables(value: Node) -> list[str]:
    return sorted({node.name for node in walk(value) if isinstance(node, Variable)})


def dimensions(value: Node) -> set[str]:
    selected = {node.dim for node in walk(value) if isinstance(node, Select)}
    return selected.union(*(node.dims for node in walk(value) if isinstance(node, Along)))


def collapses(value: Node, dim: str) -> bool:
    """Whether it mixes the numbers along `dim`, or picks one. Asking which exist does neither."""
    return any(
        node.dim == dim and node.drops_dim
        if isinstance(node, Select)
        else dim in node.dims and node.method not in ("dropna", "count")
        for node in walk(value)
        if isinstance(node, Select | Along)
    )


def spelled(node: Node) -> str:
    """One spelling for all the ways to type a value. Records hold its digest: keep it stable."""
    match node:
        case Number(value) | Variable(value):
            return ascii(value)
        case Operation(operator, parts):
            return f"{operator}({','.join(map(spelled, parts))})"
        case Select(operand, dim, selector, method):
            picked = {"slice": astuple(selector)} if isinstance(selector, Span) else selector
            return f"{spelled(operand)}.{method}({dim!a},{picked!a})"
        case Along(operand, dims, method, option):
            arguments = dims if option is None else (*dims, [option])
            return f"{spelled(operand)}.{method}({','.join(map(ascii, arguments))})"


def _depth(tree: ast.AST) -> int:
    """Counted by level, with each keyword as one, since that is how deep the tree will be."""
    deepest, pending = 0, [(tree, 1)]
    while pending:
        node, depth = pending.pop()
        if isinstance(node, ast.Call):
            depth += len(node.keywords) + sum(len(getattr(a, "keys", ())) for a in node.args)
        deepest = max(deepest, depth)
        pending += [(child, depth + 1) for child in ast.iter_child_nodes(node)]
    return deepest


def _refuse(node: ast.AST, advice: str) -> UsageError:
    try:
        quoted = ast.unparse(node)[:60]
    except ValueError:  # an integer too long to print
        quoted = "a number"
    return UsageError(f"`{quoted}` is not allowed: {advice}")


def _node(node: ast.expr) -> Node:
    match node:
        case ast.Name(name) | ast.Constant(str(name)) if not name.startswith("__"):
            return Variable(name)
        case ast.Constant(int() | float()):
            return Number(float(_literal(node)))
        case ast.UnaryOp(ast.USub(), operand):
            return Operation("negate", (_node(operand),))
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
            type(op) in _OPERATORS
        ):
            return Operation(_OPERATORS[type(op)], (_node(left), _node(right)))
        case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("np"), name), [operand], []) if (
            name in FUNCTIONS
        ):
            return Operation(name, (_node(operand),))
        case ast.Call(ast.Attribute(operand, method)) if method in SELECTIONS:
            return _select(_node(operand), node, method)
        case ast.Call(ast.Attribute(operand, method)) if method in METHODS:
            return _method(_node(operand), method, _arguments(node, method))
        case ast.Call(ast.Attribute(_, method)):
            raise UsageError(f"there is no method .{method}; {nearest(method, METHODS)}")
    functions = ", ".join(FUNCTIONS)
    raise _refuse(
        node, f"use variables, numbers, + - * / **, a comparison, {functions} and methods"
    )


def _arguments(call: ast.Call, method: str) -> dict[str, ast.expr]:
    names = _ARGUMENTS.get(method, ("dim",))
    given = dict(zip(names, call.args, strict=False))
    given |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg in names}
    if len(given) < len(call.args) + len(call.keywords):
        raise _refuse(call, f".{method} takes only {' and '.join(names)}")
    return given


def _method(operand: Node, method: str, given: dict[str, ast.expr]) -> Node:
    if method == "where":
        if "cond" not in given:
            raise UsageError(".where needs a condition, as in .where(size > 10)")
        parts = (_node(given[name]) for name in _ARGUMENTS[method] if name in given)
        return Operation(method, (operand, *parts))
    dims = given.pop("dim", None)
    options = {name: _literal(argument) for name, argument in given.items()}
    match method, *options.values():
        case ("round",):
            return Operation(method, (operand, Number(0)))
        case ("round", int(decimals)) if abs(decimals) < 300:
            return Operation(method, (operand, Number(decimals)))
        case ("round", _):
            raise UsageError(".round takes a whole number of decimals")
        case ("quantile", int(share) | float(share)) if 0 <= share <= 1:
            pass
        case ("quantile", *_):
            raise UsageError('.quantile takes a share from 0 to 1, as in .quantile(0.9, "step")')
        case ("std", ddof) if ddof not in (0, 1):
            raise UsageError(".std takes ddof=0 or ddof=1")
        case ("dropna", how) if how not in ("any", "all"):
            raise UsageError('.dropna takes how="any" or how="all"')
    option = next((o for name, o in options.items() if o != _DEFAULTS.get(name)), None)
    return Along(operand, _dimensions(dims, method), method, option)


def _dimensions(given: ast.expr | None, method: str) -> tuple[str, ...]:
    several = method in REDUCTIONS and isinstance(given, ast.List | ast.Tuple)
    items = getattr(given, "elts", []) if several else [given]
    dims = [item.value for item in items if isinstance(item, ast.Constant)]
    names = {dim for dim in dims if isinstance(dim, str)}
    if not names or len(names) < len(items):
        which = "a dimension, or a list of them" if method in REDUCTIONS else "one dimension"
        raise UsageError(f'.{method} takes the name of {which}, as in .{method}(dim="step")')
    return tuple(sorted(names))


def _select(operand: Node, call: ast.Call, method: str) -> Node:
    match call.args, call.keywords:
        case [ast.Dict(keys, values)], [] if keys and all(keys):
            pairs = [(str(_literal(k)), v) for k, v in zip(keys, values, strict=True) if k]
        case [], keywords if keywords and all(keyword.arg for keyword in keywords):
            pairs = [(str(keyword.arg), keyword.value) for keyword in keywords]
        case _:
            raise _refuse(call, 'select by dimension, as in .sel(arm="new")')
    if len(dict(pairs)) < len(pairs):
        raise _refuse(call, "it names a dimension twice")
    # Sorted, so that the order of keywords is no edit to a claim.
    for dim, selector in sorted(pairs, key=lambda pair: pair[0]):
        operand = Select(operand, dim, _selector(selector), method)
    return operand


def _selector(node: ast.expr) -> Selector:
    match node:
        case ast.List(items) | ast.Tuple(items):
            return tuple(map(_literal, items))
        case ast.Call(ast.Name("slice"), ends, []) if 1 <= len(ends) <= 3:
            parts = [None if getattr(end, "value", 0) is None else _literal(end) for end in ends]
            return Span(None, *parts) if len(parts) == 1 else Span(*parts)
    return _literal(node)


def _literal(node: ast.expr) -> Label:
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.Constant(int(number) | float(number)) if abs(number) < 1e308:
            return canonical(number)
        case ast.UnaryOp(ast.USub(), ast.Constant(int(n) | float(n))) if n < 1e308:
            return canonical(-n)
        case ast.Name("true" | "false" as word):
            return word == "true"
        case ast.Name(word):
            raise UsageError(f'put the label {word} in quotes: "{word}"')
    raise _refuse(node, "expected quoted text or a finite number")
