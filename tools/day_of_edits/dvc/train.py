import json
import os
import sys
from pathlib import Path

from methods import run

method, seed = sys.argv[1:]
Path("results").mkdir(exist_ok=True)
Path(f"results/{method}-{seed}.json").write_text(json.dumps(run(method, int(seed))))
with Path(os.environ["CELL_LOG"]).open("a") as log:
    print(method, seed, file=log)
