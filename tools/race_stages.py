"""Time 200 trivial cells in two stages beside DVC and Snakemake, cold and cached.

Usage: race_stages.py BIN [ROUNDS], where the folder BIN has `dvc` and `snakemake`.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

SEEDS, CORES, AT_MOST = 100, 2, 0.5
SCRIPTS = {
    "train.sh": 'mkdir -p "$2" && echo "$1" > "$2/weight"',
    "evaluate.sh": 'read weight < "$1/weight" && echo "{\\"score\\": $weight}" > "$2"',
}
CLAIMS = f"""
[experiment.train]
command = ["sh", "train.sh", "{{seed}}", "{{folder}}"]
outputs = "folder"
replicate = "seed"
grid.seed = {{ count = {SEEDS} }}
[experiment.evaluate]
command = ["sh", "evaluate.sh", "{{model}}", "{{out}}"]
needs.model = "train"
[claim.positive]
experiment = "evaluate"
value = "score"
above = 0
"""
DVC = f"""
stages:
  train:
    foreach: {list(range(SEEDS))}
    do:
      cmd: sh train.sh ${{item}} models/${{item}}
      deps: [train.sh]
      outs: ["models/${{item}}"]
  evaluate:
    foreach: {list(range(SEEDS))}
    do:
      cmd: sh evaluate.sh models/${{item}} ${{item}}.json
      deps: [evaluate.sh, "models/${{item}}"]
      outs: ["${{item}}.json"]
"""
SNAKEFILE = f"""
rule all:
    input: expand("{{seed}}.json", seed=range({SEEDS}))
rule train:
    input: "train.sh"
    output: directory("models/{{seed}}")
    shell: "sh train.sh {{wildcards.seed}} {{output}}"
rule evaluate:
    input: "evaluate.sh", model="models/{{seed}}"
    output: "{{seed}}.json"
    shell: "sh evaluate.sh {{input.model}} {{output}}"
"""


def cost(command: list[str], folder: Path) -> tuple[float, float]:
    """Seconds on the clock, and of the processor."""
    private = {"CLAIMCUBE_CACHE": "ours", "DVC_SITE_CACHE_DIR": "dvc", "XDG_CACHE_HOME": "other"}
    environment = {name: str(folder.parent / "caches" / own) for name, own in private.items()}
    environment = os.environ | environment | {"DVC_NO_ANALYTICS": "1", "DVC_TEST": "1"}
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    seconds, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, sum(after[:2]) - sum(before[:2])


def main(rivals: str, rounds: str = "1") -> int:
    dvc, snakemake = (str(Path(rivals, name).absolute()) for name in ("dvc", "snakemake"))
    ours = sys.executable, "-m", "claimcube"
    tools = {
        "claimcube": ("claims/t.toml", CLAIMS, [*ours, "check", "--jobs", str(CORES)]),
        "Snakemake": ("Snakefile", SNAKEFILE, [snakemake, "--cores", str(CORES), "--quiet"]),
        "DVC": ("dvc.yaml", DVC, [dvc, "repro", "--quiet"]),
    }
    costs: dict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)
    for _ in range(int(rounds)):
        for tool, (file, text, command) in tools.items():
            with tempfile.TemporaryDirectory() as name:
                (folder := Path(name, "project")).joinpath("claims").mkdir(parents=True)
                for path, content in {**SCRIPTS, file: text}.items():
                    (folder / path).write_text(content)
                if tool == "DVC":
                    cost([dvc, "init", "--no-scm", "--quiet"], folder)
                    cost([dvc, "config", "core.check_update", "false"], folder)
                for cache in ("cold", "cached"):
                    costs[cache, tool].append(cost(command, folder))
                assert tool == "claimcube" or len(list(folder.glob("*.json"))) == SEEDS
    worst = 0.0
    for cache, tool in sorted(costs, key=lambda key: key[0], reverse=True):
        clock, processor = map(statistics.median, zip(*costs[cache, tool], strict=True))
        said = f"{cache:6} {tool:9} {clock:7.2f} s, {processor:7.2f} s of processor time"
        if tool != "claimcube":
            ratio = statistics.median(own for own, _ in costs[cache, "claimcube"]) / clock
            said, worst = f"{said}; claimcube takes {ratio:.3f} of that", max(worst, ratio)
        print(said)
    return int(worst > AT_MOST)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
