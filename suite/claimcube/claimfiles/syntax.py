"""A value as a tree, and what can be asked of one without any numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace

from claimcube.labels import Label

SELECTIONS = ("sel", "isel", "drop_sel")
AVERAGES = ("mean", "median", "iqm", "std", "sum", "quantile")
CHOOSERS = ("idxmax", "idxmin")
REDUCTIONS = (*AVERAGES, *CHOOSERS, "min", "max", "count")  # over one dimension or several
POINTWISE = ("where", "round", "fillna", "isnull", "notnull")
METHODS = (*SELECTIONS, *REDUCTIONS, *POINTWISE, "last", "integrate", "diff", "rank", "dropna")
FUNCTIONS = ("abs", "log", "exp", "sqrt", "isfinite")
RELATIONS = ("slope", "corr", "prob_better")
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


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
    """Point by point: arithmetic, a comparison, a function, "negate" or one of POINTWISE."""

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
    skipna: bool = False

    @property
    def drops_dims(self) -> bool:
        return self.method not in ("diff", "rank", "dropna")


@dataclass(frozen=True)
class Pick:
    """`operand.sel(dim=criterion.idxmax(dim))`: the operand, where another value is best."""

    operand: "Node"
    criterion: "Node"
    dims: tuple[str, ...]
    method: str  # one of CHOOSERS
    skipna: bool = False


@dataclass(frozen=True)
class Relation:
    """One of RELATIONS, between two values over some dimensions."""

    first: "Node"
    second: "Node"
    dims: tuple[str, ...]
    method: str


Node = Number | Variable | Operation | Select | Along | Pick | Relation


def operands(node: Node) -> tuple[Node, ...]:
    match node:
        case Select(operand) | Along(operand):
            return (operand,)
        case Pick(first, second) | Relation(first, second):
            return first, second
        case Operation(_, parts):
            return parts
    return ()


def with_operands(node: Node, parts: Sequence[Node]) -> Node:
    """The same step, taken on other operands."""
    match node:
        case Select() | Along():
            return replace(node, operand=parts[0])
        case Pick():
            return replace(node, operand=parts[0], criterion=parts[1])
        case Relation():
            return replace(node, first=parts[0], second=parts[1])
        case Operation():
            return replace(node, operands=tuple(parts))
    return node


def walk(node: Node, criteria: bool = True) -> Iterator[Node]:
    """Every step. Without `criteria`, not those that only choose a label for `.sel`."""
    yield node
    only_operand = isinstance(node, Pick) and not criteria
    for operand in operands(node)[:1] if only_operand else operands(node):
        yield from walk(operand, criteria)


def readings(node: Node) -> Iterator[Node]:
    """Each variable whose numbers go into a value, with the selections that are made on it."""
    inner = node
    while isinstance(inner, Select | Pick):
        inner = inner.operand
    if isinstance(inner, Variable):
        yield node
    elif isinstance(node, Pick):
        yield from readings(node.operand)
    else:
        for operand in operands(node):
            yield from readings(operand)


def variables(value: Node) -> list[str]:
    return sorted({node.name for node in walk(value) if isinstance(node, Variable)})


def dimensions(value: Node, criteria: bool = True) -> set[str]:
    steps = list(walk(value, criteria))
    selected = {node.dim for node in steps if isinstance(node, Select)}
    return selected.union(*(x.dims for x in steps if isinstance(x, Along | Pick | Relation)))


def collapses(value: Node, dim: str) -> bool:
    """Whether it mixes the numbers along `dim`, or picks one. Asking which exist does neither."""
    for node in walk(value, criteria=False):
        match node:
            case Select() if node.dim == dim and node.drops_dim:
                return True
            case Along(method="dropna" | "count"):
                continue
            case Along(dims=dims) | Pick(dims=dims) | Relation(dims=dims) if dim in dims:
                return True
    return False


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
        case Along(operand, dims, method, option, skipna):
            arguments: list[object] = list(dims) if option is None else [*dims, [option]]
            if skipna:
                arguments.append({"skipna": True})
            return f"{spelled(operand)}.{method}({','.join(map(ascii, arguments))})"
        case Pick(operand, criterion, dims, method, skipna):
            return (
                f"{spelled(operand)}.sel({spelled(Along(criterion, dims, method, None, skipna))})"
            )
        case Relation(first, second, dims, method):
            return f"{method}({spelled(first)},{spelled(second)},{','.join(map(ascii, dims))})"
