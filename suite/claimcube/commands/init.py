"""A small project to start from."""

import json
from pathlib import Path

from claimcube.errors import UsageError
from claimcube.files import read_text, write_text

_STARTER = Path(__file__).parents[1] / "starter"
_BUILD_A_PACKAGE = {"build_command": ["python -m pip wheel --no-deps -w {build_cache_dir} ."]}
# For asv, installing loose modules is putting its checkout on the path.
_PUT_ON_THE_PATH = (
    "import pathlib, sys, sysconfig; "
    "pathlib.Path(sysconfig.get_path('purelib'), 'project.pth').write_text(sys.argv[1])"
)
_BUILD_NOTHING = {
    "build_command": [],
    "install_command": [f'python -c "{_PUT_ON_THE_PATH}" {{build_dir}}'],
    "uninstall_command": [],
}


def init(folder: Path | str = ".", bench: bool = False) -> list[Path]:
    """Write a working claim file and its experiment, and give their paths.

    With `bench`, write an asv.conf.json and a benchmark instead.
    """
    root = Path(folder)
    texts = _suite(root) if bench else _starters(root, "claims/trial.toml", "trial.py")
    if existing := [target for target in texts if target.exists()]:
        raise UsageError(f"{existing[0]} is there already, and nothing was written")
    for target, text in texts.items():
        write_text(target, text)
    return list(texts)


def _starters(root: Path, *names: str) -> dict[Path, str]:
    return {root / name: read_text(_STARTER / Path(name).name) for name in names}


def _suite(root: Path) -> dict[Path, str]:
    is_package = any((root / name).exists() for name in ("pyproject.toml", "setup.py"))
    settings = json.loads(read_text(_STARTER / "asv.conf.json")) | {"project": root.resolve().name}
    settings |= _BUILD_A_PACKAGE if is_package else _BUILD_NOTHING
    texts = {root / "asv.conf.json": json.dumps(settings, indent=2) + "\n"}
    if not (marker := root / "benchmarks" / "__init__.py").exists():
        texts[marker] = ""
    return texts | _starters(root, "benchmarks/sorting.py")
