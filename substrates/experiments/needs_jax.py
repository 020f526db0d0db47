"""What a cell does before it imports the transformer, since JAX is optional."""

import importlib.util
import os

from claimcube import Skip


def prepare_jax() -> None:
    """Skip the cell if JAX is missing, and keep XLA to one thread."""
    if not all(importlib.util.find_spec(name) for name in ("jax", "optax")):
        raise Skip("needs the `jax` extra: pip install jax optax")
    # XLA ignores OMP_NUM_THREADS, and sizes its pool from this at its first computation. One thread
    # is within any worker's share, and sums in the same order whatever --jobs is.
    os.environ["PJRT_NPROC"] = "1"
