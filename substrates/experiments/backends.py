"""Which implementation of the transformer a cell trains."""

import importlib.util
import os

from claimcube import Skip
from substrates.transformer.design import Learner


def learner_on(backend: str) -> type[Learner]:
    """Imported only when asked for: numba compiles as it loads, and JAX is optional."""
    if backend == "numba":
        from substrates.transformer.on_numba.learner import NumbaLearner

        return NumbaLearner
    if backend != "jax":
        raise ValueError(f"backend must be one of numba, jax: got {backend!r}")
    if not all(importlib.util.find_spec(name) for name in ("jax", "optax")):
        raise Skip("needs the `jax` extra: pip install jax optax")
    # XLA ignores OMP_NUM_THREADS, and sizes its pool from this at its first computation. One thread
    # is within any worker's share, and sums in the same order whatever --jobs is.
    os.environ["PJRT_NPROC"] = "1"
    from substrates.transformer.on_jax.learner import JaxLearner

    return JaxLearner
