"""A script: `start.py DESCRIPTOR HARNESS` is a launcher, which takes requests on that socket."""

import importlib
import os
import sys

_PACKAGE = "_claimcube_worker"

if __name__ == "__main__":
    sys.modules[_PACKAGE] = type(sys)(_PACKAGE)
    sys.modules[_PACKAGE].__path__ = [folder := os.path.dirname(__file__)]  # noqa: PTH120
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    descriptor, harness = sys.argv[1:]
    if harness == "asv":  # pytest must wait for the project's path, since it may run on the project
        importlib.import_module(f"{_PACKAGE}.of_asv").import_the_runner()
    importlib.import_module(f"{_PACKAGE}.launcher").launch(int(descriptor))
    os._exit(0)  # without waiting for a benchmark's threads
