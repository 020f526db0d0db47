"""Install HEAD from a wheel and from a git URL, each in a new environment, and use it."""

import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
# One claim for each source that needs no extra. Arguments name others: '*' runs them all.
CLAIMS = sys.argv[1:] or [
    "growth/ngram-curve",
    "apical/gated-beats-fa1",
    "twohead/prize-not-reached",
    "attention/guided-beats-fixed",
]
TRANSFORMER = "concept/vanilla-collapses", "--set", "steps=50", "--set", "scale=100000"

PROGRAM = "import sys\nprint(f'final score: {int(sys.argv[1]) / 4 + 1}')\n"
COMMAND_CLAIM = f"""
[experiment.script]
command = [{json.dumps(sys.executable)}, "script.py", "{{seed}}"]
read.score = 'final score: (\\S+)'
grid.seed = {{ count = 4 }}
replicate = "seed"

[claim.positive]
value = "score"
above = 0
"""
PAPER = "The score is <!-- claim script/positive -->{}<!-- /claim --> on average.\n"
STAGES = """
def train(method, seed, folder):
    (folder / "weights.txt").write_text(str(seed + (10 if method == "ours" else 0)))


def evaluate(model):
    return {"score": float((model / "weights.txt").read_text())}
"""
STAGES_CLAIM = """
[experiment.train]
run = "stages:train"
outputs = "folder"
replicate = "seed"
grid.method = ["base", "ours"]
grid.seed = { count = 3 }

[experiment.evaluate]
run = "stages:evaluate"
needs.model = "train"

[claim.ours-scores]
experiment = "evaluate"
value = 'score.sel(method="ours")'
above = 5

[table.scores]
experiment = "evaluate"
value = "score"
rows = "method"
cell = "{mean:.1f}"
best = "max"
"""
PYTEST_BENCHMARK = """
import library


def test_work(benchmark):
    benchmark(library.work, [step * 7919 % 10_007 for step in range(10_000)])
"""
LIBRARY = "def work(numbers):\n    for _ in range({}):\n        sorted(numbers)\n"


def run(*command: object, cwd: Path) -> None:
    subprocess.run(list(map(str, command)), cwd=cwd, check=True)


def expect(condition: object, what: str, found: object = "") -> None:
    if not condition:
        sys.exit(f"FAILED: {what}\n{found}")
    print(f"  {what}", flush=True)


@dataclass(frozen=True)
class Install:
    """A new environment, with a cache of its own so that the installed code runs."""

    requirement: str
    folder: Path
    cache: str = "cache"

    def add(self, extra: str = "") -> None:
        wanted = f"claimcube{extra} @ {self.requirement}"
        run("env/bin/pip", "install", "--quiet", "--no-compile", wanted, cwd=self.folder)
        print(f"claimcube{extra} from {self.folder.name}", flush=True)

    def names_extra(self, extra: str, *arguments: object, cwd: Path) -> None:
        told = json.dumps(self(*arguments, cwd=cwd, exits=(2,)))
        expect(f"claimcube[{extra}]" in told, f"{arguments[0]} names the extra {extra}", told)

    def project(self, name: str) -> Path:
        (self.folder / name).mkdir(exist_ok=True)
        return self.folder / name

    def __call__(self, *arguments: object, cwd: Path, exits: tuple[int, ...] = (0,)) -> Any:
        """The command's JSON. `env` sets the cache, since some commands have no such option."""
        program = f"CLAIMCUBE_CACHE={self.folder / self.cache}", self.folder / "env/bin/claimcube"
        command = list(map(str, ["env", *program, *arguments, "--json"]))
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
        if done.returncode not in exits:
            sys.exit(f"FAILED: {arguments} exits {done.returncode}\n{done.stdout}{done.stderr}")
        return json.loads(done.stdout)


def replicate(claimcube: Install) -> None:
    empty = claimcube.project("empty")
    claims = claimcube("replicate", *CLAIMS, cwd=empty)["claims"]
    judged = [claim for claim in claims if claim["estimate"] is not None]
    as_recorded = judged and not any(claim["changed"] for claim in claims)
    expect(as_recorded, f"replicate judges {len(judged)} claims, and none has changed", claims)
    expect((empty / "results/index.html").exists(), "and writes a report")


def transformer(claimcube: Install, preset: str | None, is_judged: bool) -> None:
    """So short a run may get any verdict."""
    chosen, empty = ["--preset", preset] if preset else [], claimcube.project("empty")
    (claim,) = claimcube("replicate", *TRANSFORMER, *chosen, cwd=empty, exits=(0, 2))["claims"]
    which = f"the {preset or 'default'} transformer"
    if is_judged:
        expect(claim["estimate"] is not None, f"{which} is judged", claim)
    else:
        asks = claim["verdict"] == "skipped" and "pip install" in claim["reason"]
        expect(asks and "jax" in claim["reason"], f"{which} asks for JAX", claim)


def starter(claimcube: Install) -> None:
    claimcube("init", cwd=(project := claimcube.project("starter")))
    verdicts = [claim["verdict"] for claim in claimcube("check", cwd=project)["claims"]]
    expect(verdicts == ["holds", "holds"], "init writes two claims that hold", verdicts)


def command_and_paper(claimcube: Install) -> None:
    project = claimcube.project("command")
    (project / "claims").mkdir()
    (project / "claims/script.toml").write_text(COMMAND_CLAIM)
    (project / "script.py").write_text(PROGRAM)
    (claim,) = claimcube("record", cwd=project)["claims"]
    expect(claim["estimate"] == 1.375, "a command experiment gives its mean", claim)
    cells = claimcube("check", "--strict", cwd=project)["cells"]
    expect(cells["run"] == 0, "its cells are cached", cells)

    (paper := project / "paper.md").write_text(PAPER.format("9.999"))
    found = claimcube("paper", paper, cwd=project, exits=(1,))
    expect(found["differing"] == 1, "paper exits 1 on a wrong number", found)
    claimcube("paper", paper, "--write", cwd=project)
    claimcube("paper", paper, cwd=project)
    expect(paper.read_text() == PAPER.format("1.375"), "--write mends it", paper.read_text())

    (project / "script.py").write_text(PROGRAM.replace("+ 1", "- 9"))
    (claim,) = claimcube("check", cwd=project, exits=(1,))["claims"]
    expect(claim["changed"], "an edit to the command's script changes the claim", claim)


def stages(claimcube: Install) -> None:
    project = claimcube.project("stages")
    (project / "claims").mkdir()
    (project / "claims/study.toml").write_text(STAGES_CLAIM)
    (project / "stages.py").write_text(STAGES)
    found = claimcube("record", cwd=project)
    both_ran = found["cells"]["run"] == 12 and found["claims"][0]["estimate"] == 11
    expect(both_ran, "an evaluation reads the folder of its training", found)

    (paper := project / "paper.md").write_text("<!-- table study/scores -->\n<!-- /table -->\n")
    claimcube("paper", paper, "--write", cwd=project)
    expect("**11.0**" in paper.read_text(), "paper writes a table", paper.read_text())
    (project / "paper.tex").write_text("% table study/scores\n% /table\n")

    (project / "stages.py").write_text(STAGES.replace("str(seed", "repr(seed"))
    found = claimcube("check", "--no-run", cwd=project, exits=(2,))
    expect(found["would_run"], "an edit to the training would run it again", found)
    claimcube("keep", "--because", "The same digits", cwd=project)
    found = claimcube("record", cwd=project)
    is_kept = found["cells"]["run"] == 0 and found["claims"][0]["kept"] == ["The same digits"]
    expect(is_kept, "keep accepts the results, with its reason", found)


def without_extras(claimcube: Install) -> None:
    project = claimcube.project("stages")
    claimcube.names_extra("latex", "paper", "paper.tex", "--write", cwd=project)
    claimcube.names_extra("share", "cache", "push", claimcube.folder / "store", cwd=project)


def latex_table(claimcube: Install) -> None:
    paper = claimcube.project("stages") / "paper.tex"
    claimcube("paper", paper, "--write", cwd=paper.parent)
    expect(r"\textbf{11.0}" in paper.read_text(), "paper writes it in LaTeX", paper.read_text())


def sharing(claimcube: Install) -> None:
    ours, store = claimcube.project("stages"), claimcube.folder / "store"
    claimcube("cache", "push", store, cwd=ours)
    theirs = shutil.copytree(ours, claimcube.folder / "co-author")
    co_author = replace(claimcube, cache="another-cache")
    co_author("check", "--no-run", cwd=theirs, exits=(2,))
    co_author("cache", "pull", store, cwd=theirs)
    found = co_author("check", "--strict", "--no-run", cwd=theirs)
    expect(found["claims"][0]["estimate"] == 11, "pulled results serve another cache", found)


def commit_all(project: Path) -> None:
    who = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for command in (["init", "-q"], ["add", "."], ["commit", "--no-gpg-sign", "-qm", "base"]):
        run("git", *who, *command, cwd=project)


def pytest_benchmark(claimcube: Install) -> None:
    project = claimcube.project("pytest")
    (project / "library.py").write_text(LIBRARY.format(1))
    (project / "test_speed.py").write_text(PYTEST_BENCHMARK)
    commit_all(project)
    bench(claimcube, project)


def asv_benchmark_without_its_extra(claimcube: Install) -> None:
    project = claimcube.project("bench")
    claimcube("init", "--bench", cwd=project)
    sorting = project / "benchmarks/sorting.py"
    text = sorting.read_text().replace("sorted(self", "library.work(self")
    sorting.write_text(text.replace("import random", "import random\n\nimport library"))
    (project / "library.py").write_text(LIBRARY.format(1))
    commit_all(project)
    claimcube.names_extra("bench", "bench", "--against", "HEAD", cwd=project)


def bench(claimcube: Install, project: Path) -> None:
    claims = claimcube("bench", "--against", "HEAD", "--strict", cwd=project)["claims"]
    expect(claims[0]["standing"] == "unchanged", "bench passes where nothing differs", claims)
    (project / "library.py").write_text(LIBRARY.format(2))
    claims = claimcube("bench", "--against", "HEAD", cwd=project, exits=(1,))["claims"]
    caught = any(claim["verdict"] == "fails" and 1.5 < claim["estimate"] < 2.5 for claim in claims)
    expect(caught, "bench exits 1 on twice the work, and measures about twice the time", claims)


def use(requirement: str, folder: Path) -> None:
    folder.mkdir()
    run(sys.executable, "-m", "venv", "env", cwd=folder)
    claimcube = Install(requirement, folder)
    claimcube.add()
    starter(claimcube)
    command_and_paper(claimcube)
    stages(claimcube)
    without_extras(claimcube)
    asv_benchmark_without_its_extra(claimcube)
    replicate(claimcube)
    transformer(claimcube, None, is_judged=True)
    transformer(claimcube, "blind", is_judged=False)
    claimcube.add("[bench,latex,share]")
    latex_table(claimcube)
    sharing(claimcube)
    bench(claimcube, claimcube.project("bench"))
    run("env/bin/pip", "install", "--quiet", "pytest", cwd=folder)
    pytest_benchmark(claimcube)
    claimcube.add("[jax]")
    transformer(claimcube, "blind", is_judged=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run("git", "clone", "--quiet", ROOT, "source", cwd=folder)
        run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "./source", cwd=folder)
        use(next(folder.glob("*.whl")).as_uri(), folder / "wheel")
        # Older pips refuse "name @ URL" where the URL has no host.
        use(ROOT.as_uri().replace("file://", "git+file://localhost"), folder / "git")


if __name__ == "__main__":
    main()
