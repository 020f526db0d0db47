"""The environment variables that claimcube sets for a cell."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from claimcube.results.checkouts.redirect import CHECKOUT, HOME
from claimcube.results.dependencies.machine import program_path
from claimcube.results.dependencies.of_hardware import VISIBLE, Gpu
from claimcube.results.dependencies.places import Places

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "PJRT_NPROC",
)
_JAX_MEMORY = "XLA_PYTHON_CLIENT_MEM_FRACTION", "XLA_CLIENT_MEM_FRACTION"
_JAX_TAKES = 0.75  # of a device's memory, as it starts


def thread_variables(cpus: int, users: Mapping[str, str]) -> dict[str, str]:
    """Most libraries prefer a variable of their own to OpenMP's, so the user's goes to each."""
    openmp = users.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    threads = openmp if openmp.isdigit() and int(openmp) else str(cpus)
    return {name: threads for name in THREAD_VARIABLES if name not in users}


def device_variables(
    gpus: float, devices: Sequence[Gpu], users: Mapping[str, str]
) -> dict[str, str]:
    if not devices:
        return {}
    variables = {VISIBLE: ",".join(gpu.id for gpu in devices)}
    if gpus < 1 and not any(name in users for name in _JAX_MEMORY):
        variables[_JAX_MEMORY[0]] = f"{_JAX_TAKES * gpus:.4f}"
    return variables


def of_a_worker(places: Places) -> dict[str, str]:
    from claimcube.git import LOCATORS  # a host imports this module, and must not import threading

    environment = {"PYTHONHASHSEED": "0", **places.environment}
    if places.checkout:
        for name in LOCATORS:  # they name the user's own tree
            environment.pop(name, None)
    environment["PATH"] = program_path(places.environment)
    environment["CLAIMCUBE_CACHE"] = places.cache
    environment["NUMBA_CACHE_DIR"] = f"{places.cache}/compiled"
    return environment


def for_children(checkout: tuple[str, str] | None) -> dict[str, str]:
    """The variables under which a new Python takes our hooks, and a checkout's code."""
    paths = [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")]
    variables = {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
    if checkout:
        variables[HOME], variables[CHECKOUT] = checkout
    return variables
