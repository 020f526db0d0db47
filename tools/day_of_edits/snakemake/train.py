import json
import os
from pathlib import Path

from methods import run

job = snakemake  # noqa: F821 (Snakemake defines it)
method, seed = job.wildcards.method, int(job.wildcards.seed)
Path(job.output[0]).write_text(json.dumps(run(method, seed)))
with Path(os.environ["CELL_LOG"]).open("a") as log:
    print(method, seed, file=log)
