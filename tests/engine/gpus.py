"""Stand-in GPUs: a driver's tool that lists them, and cells that say what they held and when."""

import json
import os

CELL = """
import os, time
AT_THE_TOP = os.environ["CUDA_VISIBLE_DEVICES"]
def measure(i):
    began = time.monotonic()
    time.sleep(0.05)
    assert AT_THE_TOP == os.environ["CUDA_VISIBLE_DEVICES"]
    held = {f"on_{n}": str(n) in AT_THE_TOP.split(",") for n in range(2)}
    share = float(os.environ.get("XLA_PYTHON_CLIENT_MEM_FRACTION", 0))
    return {"began": began, "ended": time.monotonic(), "jax": share, **held}
"""


def install(folder, *models):
    """Gives a PATH that finds the tool."""
    rows = "".join(f"{n}, GPU-{n}{n}, {model}\n" for n, model in enumerate(models))
    folder.mkdir()
    (tool := folder / "nvidia-smi").write_text(f"#!/bin/sh\nprintf {json.dumps(rows)}")
    tool.chmod(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


def most_at_once(cube, holding=True):
    return max(
        int(((cube.began <= t) & (t < cube.ended) & holding).sum()) for t in cube.began.values
    )
