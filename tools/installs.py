"""Install HEAD from a wheel and from a git URL, each in a new environment, and use it."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# One claim a source. Arguments name others: '*' runs them all.
CLAIMS = sys.argv[1:] or [
    "growth/ngram-curve",
    "apical/gated-beats-fa1",
    "twohead/prize-not-reached",
    "attention/guided-beats-fixed",
    "concept/vanilla-collapses",
]


def run(*command: object, cwd: Path) -> str:
    return subprocess.check_output(list(map(str, command)), cwd=cwd, text=True)


def use(requirement: str, folder: Path) -> None:
    empty, tools = folder / "empty", folder / "env/bin"
    empty.mkdir(parents=True)
    run(sys.executable, "-m", "venv", "env", cwd=folder)
    options = "--json", "--cache", folder / "cache"  # empty, so that the installed models run
    for extra in ("", "[jax]"):
        wanted = f"claimcube{extra} @ {requirement}"
        run(tools / "pip", "install", "--quiet", wanted, cwd=folder)
        replicated = run(tools / "claimcube", "replicate", *CLAIMS, *options, cwd=empty)
        claims = json.loads(replicated)["claims"]
        without = [claim for claim in claims if "pip install jax" in (claim["reason"] or "")]
        judged = [claim for claim in claims if claim["estimate"] is not None]
        if not judged or bool(without) == bool(extra) or any(c["changed"] for c in claims):
            sys.exit(f"{wanted} gave {claims}")
        if not (empty / "results/index.html").exists():
            sys.exit(f"{wanted} wrote no report")
        print(f"claimcube{extra} from {folder.name}: {len(judged)} judged, {len(without)} need JAX")
    run(tools / "claimcube", "init", cwd=empty)
    print(f"init, then {run(tools / 'claimcube', 'check', cwd=empty).splitlines()[-1]}")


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
