"""Which statements at the top of a module cannot alter what a later import does."""

import ast
import re

# Of the standard library. These compute a value, or set the environment or the module path.
_HARMLESS = re.compile(
    r"(os\.)?(environ\.(get|setdefault)|getenv|fspath)|sys\.path\.(insert|append)"
    r"|((os\.)?path|osp)\.(join|dirname|abspath|realpath|normpath|expanduser)"
    r"|(pathlib\.)?Path(\.home)?|(pathlib\.)?Path\(.*\)\.(resolve|absolute|with_name|expanduser)"
    r"|str|int|float|bool|list|tuple|set|frozenset|dict|range|len"
)
# These too, and nothing that sets the environment up needs their values.
_DEFINING = re.compile(
    r"(logging\.)?getLogger|(typing\.)?(TypeVar|NewType|overload|final)|re\.compile|(enum\.)?auto"
    r"|(collections\.)?(namedtuple|defaultdict)|(dataclasses\.)?(dataclass|field)"
    r"|(functools\.)?(cache|lru_cache|cached_property|partial)|(contextlib\.)?contextmanager"
    r"|(abc\.)?abstractmethod|property|\w+\.setter|staticmethod|classmethod|math\.\w+"
    r"|warnings\.(filterwarnings|simplefilter)"
)
SETS_UP = re.compile(r"\benviron\b|\bsys\.path\b")
_PLAIN = ast.Assign, ast.AnnAssign, ast.Expr, ast.Pass


def is_never_true(test: ast.expr) -> bool:
    """In a module that is being imported."""
    return ast.unparse(test) in ("__name__ == '__main__'", "TYPE_CHECKING", "typing.TYPE_CHECKING")


def _called(statement: ast.AST) -> list[str]:
    """What a statement calls as it runs, which leaves out the bodies of its functions."""
    called, nodes = [], [statement]
    for node in nodes:
        if isinstance(node, ast.Call):
            called.append(ast.unparse(node.func))
        decorators = getattr(node, "decorator_list", ())
        called += [ast.unparse(each) for each in decorators if not isinstance(each, ast.Call)]
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            nodes += [node.args, *decorators]
        else:
            nodes += ast.iter_child_nodes(node)
    return called


def _assigns_only_names(statement: ast.stmt, or_variables: bool) -> bool:
    for node in ast.walk(statement):
        if isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
            is_a_variable = ast.unparse(node.value) in ("os.environ", "environ")
            if not (or_variables and is_a_variable):
                return False
    return True


def _defines_only(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.ClassDef):
        return all(map(_defines_only, statement.body))
    if isinstance(statement, _PLAIN):
        return _assigns_only_names(statement, False) and not SETS_UP.search(ast.unparse(statement))
    return isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef)


def is_inert(statement: ast.stmt) -> bool:
    """Or it only sets the environment or the module path, which can be done here too."""
    if needs_running(statement):
        return _assigns_only_names(statement, or_variables=True)
    calls_are_known = all(
        _HARMLESS.fullmatch(c) or _DEFINING.fullmatch(c) for c in _called(statement)
    )
    return calls_are_known and _defines_only(statement)


def needs_running(statement: ast.stmt) -> bool:
    """It sets something up, or computes a value that a later one may set something up with."""
    return isinstance(statement, _PLAIN) and all(map(_HARMLESS.fullmatch, _called(statement)))
