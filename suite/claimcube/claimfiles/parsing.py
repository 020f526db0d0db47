"""Parse a value into a tree. Python's parser reads it; only the forms below get through."""

import ast
import functools
import warnings
from dataclasses import replace

from claimcube.claimfiles.syntax import (
    CHOOSERS,
    FUNCTIONS,
    METHODS,
    POINTWISE,
    REDUCTIONS,
    RELATIONS,
    SELECTIONS,
    Along,
    Node,
    Number,
    Operation,
    Pick,
    Relation,
    Select,
    Selector,
    Span,
    Variable,
    variables,
)
from claimcube.errors import UsageError, nearest
from claimcube.labels import Label, canonical

MAX_LENGTH = 10_000
MAX_DEPTH = 100
# A method's arguments in xarray's order.
_ARGUMENTS = {
    "std": ("dim", "ddof"),
    "quantile": ("q", "dim"),
    "dropna": ("dim", "how"),
    "integrate": ("coord",),
    "where": ("cond", "other"),
    "round": ("decimals",),
    "fillna": ("value",),
    "isnull": (),
    "notnull": (),
}
_DEFAULTS: dict[str, Label] = {"ddof": 0, "how": "any"}
_OPERATORS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
}  # fmt: skip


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
        case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("xr"), name)) if name in RELATIONS:
            return _relation(node, name)
        case ast.Call(ast.Attribute(operand, method)) if method in SELECTIONS:
            return _select(_node(operand), node, method)
        case ast.Call(ast.Attribute(operand, method)) if method in METHODS:
            return _method(_node(operand), method, _arguments(node, method))
        case ast.Call(ast.Attribute(_, method)):
            raise UsageError(f"there is no method .{method}; {nearest(method, METHODS)}")
    functions = ", ".join((*FUNCTIONS, *RELATIONS))
    raise _refuse(
        node, f"use variables, numbers, + - * / **, a comparison, {functions} and methods"
    )


def _arguments(call: ast.Call, method: str) -> dict[str, ast.expr]:
    names = _ARGUMENTS.get(method, ("dim",))
    given = dict(zip(names, call.args, strict=False))
    if method in REDUCTIONS and method != "count":
        names = (*names, "skipna")  # which xarray takes only by keyword
    given |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg in names}
    if len(given) < len(call.args) + len(call.keywords):
        takes = f"only {' and '.join(names)}" if names else "no argument"
        raise _refuse(call, f".{method} takes {takes}")
    return given


def _relation(call: ast.Call, name: str) -> Node:
    match call.args, call.keywords:
        case ([first, second, dims], []) | ([first, second], [ast.keyword("dim", dims)]):
            return Relation(_node(first), _node(second), _dimensions(dims, name), name)
    raise _refuse(call, f'{name} takes two values and a dimension, as in {name}(a, b, "task")')


def _method(operand: Node, method: str, given: dict[str, ast.expr]) -> Node:
    if method == "where" and "cond" not in given:
        raise UsageError(".where needs a condition, as in .where(size > 10)")
    if method == "fillna" and not given:
        raise UsageError(".fillna needs what a missing number is worth, as in .fillna(0)")
    if method in POINTWISE and method != "round":
        parts = (_node(given[name]) for name in _ARGUMENTS[method] if name in given)
        return Operation(method, (operand, *parts))
    dims = given.pop("coord" if method == "integrate" else "dim", None)
    options = {name: _literal(argument) for name, argument in given.items()}
    if not isinstance(skipna := options.pop("skipna", False), bool):
        raise UsageError("skipna is True or False")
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
    return Along(operand, _dimensions(dims, method), method, option, skipna)


def _dimensions(given: ast.expr | None, method: str) -> tuple[str, ...]:
    takes_several = method in (*REDUCTIONS, *RELATIONS)
    items = given.elts if takes_several and isinstance(given, ast.List | ast.Tuple) else [given]
    dims = [item.value for item in items if isinstance(item, ast.Constant)]
    names = {dim for dim in dims if isinstance(dim, str)}
    if not names or len(names) < len(items):
        which = "a dimension, or a list of them" if takes_several else "one dimension"
        name, before = (method, "a, b, ") if method in RELATIONS else (f".{method}", "")
        raise UsageError(f'{name} takes the name of {which}, as in {name}({before}"step")')
    return tuple(sorted(names))


def _select(operand: Node, call: ast.Call, method: str) -> Node:
    match call.args, call.keywords:
        case [ast.Dict(keys, values)], [] if keys and all(keys):
            pairs = [(str(_literal(k)), v) for k, v in zip(keys, values, strict=True) if k]
        case [ast.Call(ast.Attribute()) as chooser], []:
            return _pick(operand, chooser, method, None)
        case [], keywords if keywords and all(keyword.arg for keyword in keywords):
            pairs = [(str(keyword.arg), keyword.value) for keyword in keywords]
        case _:
            raise _refuse(call, 'select by dimension, as in .sel(arm="new")')
    if len(dict(pairs)) < len(pairs):
        raise _refuse(call, "it names a dimension twice")
    # Sorted, so that the order of keywords is no edit to a claim. Computed labels come first,
    # since they may depend on a dimension that is selected here.
    for dim, selector in sorted(pairs, key=lambda pair: (not _is_computed(pair[1]), pair[0])):
        if _is_computed(selector):
            operand = _pick(operand, selector, method, dim)
        else:
            operand = Select(operand, dim, _selector(selector), method)
    return operand


def _is_computed(selector: ast.expr) -> bool:
    return isinstance(selector, ast.Call) and isinstance(selector.func, ast.Attribute)


def _pick(operand: Node, selector: ast.expr, method: str, dim: str | None) -> Pick:
    chooser, selections = _node(selector), []
    while isinstance(chooser, Select):  # selecting after the choice is selecting before it
        selections.append(chooser)
        chooser = chooser.operand
    if method != "sel" or not (isinstance(chooser, Along) and chooser.method in CHOOSERS):
        raise _refuse(selector, 'compute a label as in .sel(lr=loss.idxmin("lr"))')
    if dim is not None and chooser.dims != (dim,):
        advice = 'choose several as in .sel(loss.idxmin(["lr", "decay"]))'
        raise _refuse(selector, f"it must choose along {dim!r} alone; {advice}")
    criterion = chooser.operand
    for selection in reversed(selections):
        criterion = replace(selection, operand=criterion)
    return Pick(operand, criterion, chooser.dims, chooser.method, chooser.skipna)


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
