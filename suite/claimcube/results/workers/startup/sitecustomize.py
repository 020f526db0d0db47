"""Run by every Python that a cell starts, since this folder is put on its PYTHONPATH."""

import importlib
import os
import sys


def _start() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    # By its path, since this Python may have no claimcube, or another one.
    package = sys.modules["_claimcube"] = type(sys)("_claimcube")
    package.__path__ = [os.path.dirname(os.path.dirname(here))]
    if "CLAIMCUBE_CHECKOUT" in os.environ:
        importlib.import_module("_claimcube.checkouts.redirect").in_child()
    if "CLAIMCUBE_EVENTS" in os.environ:
        importlib.import_module("_claimcube.tracing.install").in_child()
    ours = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)  # the one that this hides
    except ModuleNotFoundError as problem:
        if problem.name != __name__:
            raise
        sys.modules[__name__] = ours


_start()
