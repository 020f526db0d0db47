"""A small project to start from."""

from pathlib import Path

from claimcube.errors import UsageError
from claimcube.files import read_text, write_text

_STARTER = Path(__file__).parents[1] / "starter"


def init(folder: Path | str = ".") -> list[Path]:
    """Write a working claim file and its experiment, and give their paths."""
    targets = [Path(folder, "claims", "trial.toml"), Path(folder, "trial.py")]
    for target in filter(Path.exists, targets):
        raise UsageError(f"{target} is there already, and nothing was written")
    for target in targets:
        write_text(target, read_text(_STARTER / target.name))
    return targets
