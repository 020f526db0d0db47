"""Parse a value into a tree. Python's parser reads it; only the forms below get through."""

import ast
import warnings
from collections.abc import Iterator
from dataclasses import astuple, dataclass

from claimcube.errors import UsageError, nearest
from claimcube.labels import Label, canonical

MAX_LENGTH = 10_000
MAX_DEPTH = 100
REDUCTIONS = ("mean", "median", "std", "min", "max", "sum")
METHODS = ("sel", "isel", "diff", "rank", *REDUCTIONS)
_OPERATORS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/",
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
    """Point by point: arithmetic, a comparison, "abs" or "negate"."""

    operator: str
    operands: tuple["Node", ...]


@dataclass(frozen=True)
class Select:
    operand: "Node"
    dim: str
    selector: Selector
    by_position: bool


@dataclass(frozen=True)
class Along:
    """A reduction, "diff" or "rank" along one dimension."""

    operand: "Node"
    dim: str
    method: str


Node = Number | Variable | Operation | Select | Along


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


def walk(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Operation):
        for operand in node.operands:
            yield from walk(operand)
    elif isinstance(node, Select | Along):
        yield from walk(node.operand)


def variables(value: Node) -> list[str]:
    return sorted({node.name for node in walk(value) if isinstance(node, Variable)})


def dimensions(value: Node) -> set[str]:
    return {node.dim for node in walk(value) if isinstance(node, Select | Along)}


def spelled(node: Node) -> str:
    """One spelling for all the ways to type a value. Records hold its digest: keep it stable."""
    match node:
        case Number(value) | Variable(value):
            return ascii(value)
        case Operation(operator, operands):
            return f"{operator}({','.join(map(spelled, operands))})"
        case Select(operand, dim, selector, by_position):
            picked = {"slice": astuple(selector)} if isinstance(selector, Span) else selector
            return f"{spelled(operand)}.{'isel' if by_position else 'sel'}({dim!a},{picked!a})"
        case Along(operand, dim, method):
            return f"{spelled(operand)}.{method}({dim!a})"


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
        case ast.Call(ast.Name("abs"), [operand], []):
            return Operation("abs", (_node(operand),))
        case ast.Call(ast.Attribute(operand, "sel" | "isel" as method)):
            return _select(_node(operand), node, by_position=method == "isel")
        case ast.Call(ast.Attribute(operand, method)) if method in METHODS:
            return Along(_node(operand), _dimension(node, method), method)
        case ast.Call(ast.Attribute(_, method)):
            raise UsageError(f"there is no method .{method}; {nearest(method, METHODS)}")
    raise _refuse(node, "use variables, numbers, + - * /, one comparison, abs() and methods")


def _dimension(call: ast.Call, method: str) -> str:
    match call.args, call.keywords:
        case ([ast.Constant(str(dim))], []) | ([], [ast.keyword("dim", ast.Constant(str(dim)))]):
            return dim
    raise UsageError(f'.{method} takes the name of one dimension, as in .{method}("step")')


def _select(operand: Node, call: ast.Call, by_position: bool) -> Node:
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
        operand = Select(operand, dim, _selector(selector), by_position)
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
