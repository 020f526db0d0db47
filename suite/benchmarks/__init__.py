"""asv benchmarks, and the slow twins and texts that the tests share with them.

`twins/` has no __init__.py: asv imports every package that it finds, and one twin needs PyTorch.
"""

import hashlib
import os
from importlib.util import find_spec
from pathlib import Path


def _keep_compiled_kernels() -> None:
    """Between processes, but only while no model's source has changed: numba misses some edits."""
    if (spec := find_spec("substrates")) and spec.origin:
        files = sorted(Path(spec.origin).parent.rglob("*.py"))
        state = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:20]
        os.environ["NUMBA_CACHE_DIR"] = str(Path(__file__).parents[2] / ".numba_cache" / state)


if "NUMBA_CACHE_DIR" not in os.environ:  # `claimcube bench` names a new one for each run
    _keep_compiled_kernels()
