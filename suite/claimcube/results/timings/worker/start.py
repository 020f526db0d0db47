"""A script: `start.py MODULE FUNCTION ARGUMENTS` calls one of this package's functions."""

import importlib
import json
import os
import sys

_PACKAGE = "_claimcube_worker"

if __name__ == "__main__":
    sys.modules[_PACKAGE] = type(sys)(_PACKAGE)
    sys.modules[_PACKAGE].__path__ = [folder := os.path.dirname(__file__)]  # noqa: PTH120
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    # Only asv's mem_ benchmarks need it, and it imports numpy: most of a start, and of a process.
    sys.modules["pympler"] = None  # type: ignore[assignment]
    importlib.import_module("asv_runner.discovery")
    del sys.modules["pympler"]
    module, function, arguments = sys.argv[1:]
    getattr(importlib.import_module(f"{_PACKAGE}.{module}"), function)(*json.loads(arguments))
    os._exit(0)  # without waiting for a benchmark's threads
