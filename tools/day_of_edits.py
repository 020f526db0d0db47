"""Ten ordinary edits to a small project: the cells that claimcube, DVC and Snakemake each run.

A cell must run if a plain loop gives it a number that it has not had before. After each edit, every
tool's numbers are compared with that loop's. Exits 1 if one differs, or a target is missed.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

PROJECT = Path(__file__).with_name("day_of_edits")
MOST_OVER_NEEDED = 1.4
METHODS = "plain", "momentum", "averaged"
PLOTTING = """

def plot(losses, path):
    import matplotlib.pyplot as plt

    plt.plot(losses)
    plt.savefig(path)


def run("""
PLAIN_LOOP = f"""
import json, sys, methods
seeds = range(int(sys.argv[1]))
print(json.dumps({{f"{{m}}-{{s}}": methods.run(m, s)["loss"] for m in {METHODS} for s in seeds}}))
"""


class Edit(NamedTuple):
    says: str
    old: str  # in whichever of the project's files has it
    new: str


DAY = (
    Edit("Add a plotting function", "\n\ndef run(", PLOTTING),
    Edit("Fix one method's body", "0.8 * velocity", "0.9 * velocity"),
    Edit("Edit a comment", "# Polyak's", "# Polyak and Juditsky's"),
    Edit("Change a shared helper", "generator.gauss(0, 0.1)", "generator.gauss(0, 0.2)"),
    Edit("Change a bound", "0.75", "0.5"),
    Edit("Add a seed", "[0, 1, 2, 3, 4]", "[0, 1, 2, 3, 4, 5]"),
    Edit("Try an idea in one method", "weight -= 0.05 *", "weight -= 0.02 *"),
    Edit("Revert it", "weight -= 0.02 *", "weight -= 0.05 *"),
    Edit("Restyle the plot", "plt.plot(losses)", "plt.semilogy(losses)"),
    Edit("Tune one method's constant", "BURN_IN = 20", "BURN_IN = 50"),
)


class Tool:
    """Works in its own copy of the project, with the files that only it needs."""

    def __init__(self, name: str, scratch: Path, rivals: Path) -> None:
        self.name, self.root, self._rivals = name, scratch / name, rivals
        self._log = scratch / f"{name}.log"
        self._environment = os.environ | {
            "PATH": f"{rivals}{os.pathsep}{os.environ['PATH']}",
            "PYTHONDONTWRITEBYTECODE": "1",
            "CELL_LOG": str(self._log),
            "CLAIMCUBE_CACHE": str(scratch / "cache"),
            "XDG_CACHE_HOME": str(scratch / "cache"),
            "DVC_NO_ANALYTICS": "1",
            "DVC_GLOBAL_CONFIG_DIR": str(PROJECT / "dvc-settings"),
            "DVC_SITE_CACHE_DIR": str(scratch / "cache"),
        }
        for part in ("common", name):
            if (PROJECT / part).exists():
                shutil.copytree(PROJECT / part, self.root, dirs_exist_ok=True)
        self.call("git", "init", "--quiet")
        if name == "dvc":
            self.call("dvc", "init", "--quiet")

    def call(self, *words: str) -> str:
        done = subprocess.run(
            words, cwd=self.root, env=self._environment, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def edit(self, edit: Edit) -> None:
        sources = (p for kind in ("*.py", "*.yaml", "claims/*.toml") for p in self.root.glob(kind))
        for path in sources:
            if edit.old in (text := path.read_text()):
                path.write_text(text.replace(edit.old, edit.new))

    def run(self) -> tuple[int, dict[str, float]]:
        """The count of cells that ran, and every cell's number."""
        if self.name == "claimcube":
            claimcube = sys.executable, "-m", "claimcube"
            count = json.loads(self.call(*claimcube, "check", "--json"))["cells"]["run"]
            (claim,) = json.loads(self.call(*claimcube, "explain", "study/loss", "--json"))[
                "claims"
            ]
            return count, {
                f"{point['at']['method']}-{seed}": value
                for point in claim["points"]
                for seed, value in zip(claim["replicates"], point["values"], strict=True)
            }
        self._log.write_text("")
        self.call(*(["dvc", "repro"] if self.name == "dvc" else ["snakemake", "--cores", "1"]))
        results = (self.root / "results").glob("*.json")
        numbers = {path.stem: json.loads(path.read_text())["loss"] for path in results}
        return len(self._log.read_text().splitlines()), numbers


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rivals", type=Path, help="the folder that has dvc and snakemake")
    given = parser.parse_args().rivals
    names = ["claimcube", "dvc", "snakemake"] if given else ["claimcube"]
    rivals = given.absolute() if given else Path(sys.executable).parent
    print(f"| Edit | Must run | {' | '.join(names)} |\n|{'---|' * (len(names) + 2)}")
    rows, seen, is_right = [], set(), True
    with tempfile.TemporaryDirectory() as scratch:
        tools = [Tool(name, Path(scratch), rivals) for name in names]
        seeds = 5
        for edit in (None, *DAY):
            for tool in tools if edit else ():
                tool.edit(edit)
            if edit and edit.says == "Add a seed":
                seeds += 1
            truth = json.loads(tools[0].call(sys.executable, "-c", PLAIN_LOOP, str(seeds)))
            counts = [len(truth.items() - seen)]
            seen |= truth.items()
            for tool in tools:
                count, numbers = tool.run()
                counts.append(count)
                if numbers != truth:
                    is_right = False
                    print(f"{tool.name} has other numbers than a plain loop", file=sys.stderr)
            if edit:
                rows.append(counts)
                print(f"| {edit.says} | {' | '.join(map(str, counts))} |", flush=True)
    totals = list(map(sum, zip(*rows, strict=True)))
    print(f"| All ten | {' | '.join(map(str, totals))} |")
    needed, ours, *theirs = totals
    print(f"\nclaimcube ran {ours / needed:.2f} times what must run (target: {MOST_OVER_NEEDED})")
    is_ahead = all(ours < count / 2 for count in theirs)
    return 0 if is_right and is_ahead and ours <= MOST_OVER_NEEDED * needed else 1


if __name__ == "__main__":
    sys.exit(main())
