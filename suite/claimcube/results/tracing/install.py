"""Set the hooks, in the process that loads an experiment or in one that a cell starts."""

from __future__ import annotations

import os
import sys

from . import (
    audit_hooks,
    import_hooks,
    library_hooks,
    open_hooks,
    quiet,
    stat_hooks,
    variable_hooks,
)
from .events import PythonStarted, VariableRead
from .function_hooks import watch_functions
from .reporter import LOG, Reporter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

_REGULAR_FILE, _FILE_TYPE = 0o100000, 0o170000


def set_hooks(search: Collection[str] = ()) -> tuple[Reporter, import_hooks.Sources]:
    """`search` is the module path that the run gave, if this Python was given one."""
    reporter = Reporter()
    functions = watch_functions(reporter)
    sources = import_hooks.watch_loading(reporter, functions)
    import_hooks.watch_searches(reporter, search)
    import_hooks.watch_imports(reporter, search)
    library_hooks.watch_loaded(reporter)
    variable_hooks.watch_variables(reporter)
    stat_hooks.watch_stats(reporter)
    if reporter.has_kernel:
        open_hooks.watch_reads(reporter)
    audit_hooks.watch_audit_events(reporter, functions)
    return reporter, sources


def in_child() -> None:
    if LOG not in os.environ or not quiet.status_of(os.environ[LOG]):
        return
    reporter, _ = set_hooks()
    sites = tuple(entry for entry in sys.path if entry.endswith("-packages"))
    reporter.report(PythonStarted(os.getpid(), sites))
    reporter.report(VariableRead("PYTHONPATH"))
    script = getattr(sys, "argv", [""])[0]
    status = quiet.status_of(quiet.absolute(script))
    if status and status[-1] & _FILE_TYPE == _REGULAR_FILE:
        import_hooks.watch_script(reporter, script)
