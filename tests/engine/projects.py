"""A user's project in a temporary folder, driven through the command line."""

import json
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import psutil
from click.testing import CliRunner
from hypothesis import settings

from claimcube.cli.app import app

# The new arm is ahead by about 1, on seeds whose own spread is far larger.
TRIAL = """
def measure(arm, seed, gain=1.0):
    return {"score": 10.0 * seed + (gain + 0.01 * (seed % 3) if arm == "new" else 0.0)}
"""
EXPERIMENT = """
[experiment.trial]
run = "trial:measure"
replicate = "seed"
grid.arm = ["old", "new"]
grid.seed = [0, 1, 2, 3, 4]
"""
LEAD = """'score.sel(arm="new") - score.sel(arm="old")'"""
CLAIM = f"""
[claim.better]
value = {LEAD}
above = 0
"""
COMMAND = [sys.executable, "-m", "claimcube"]


def examples(count):
    """For a property that needs more than the usual 40, in step with the profile."""
    return count * settings.default.max_examples // 40


def command_after(setup):
    """The command, after a line of Python. preexec_fn could deadlock beside JAX's threads."""
    return [sys.executable, "-c", f"{setup}; from claimcube.cli import main; main()"]


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return " ".join((self.out + self.err).split())

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def claim(self):
        return self.json["claims"][0]

    @property
    def cells_run(self):
        return self.json["cells"]["run"]


class Project:
    def __init__(self, root: Path):
        self.root = root

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def edit(self, name, old, new):
        text = (self.root / name).read_text(encoding="utf-8")
        assert old in text
        return self.write(name, text.replace(old, new))

    def claims(self, *parts):
        return self.write("claims/t.toml", "\n".join(map(textwrap.dedent, parts)))

    def __call__(self, *arguments):
        result = CliRunner().invoke(app, [str(argument) for argument in arguments])
        assert "fault in claimcube" not in result.stderr, result.stderr
        assert result.exception is None or isinstance(result.exception, SystemExit)
        return Ran(result.exit_code, result.stdout, result.stderr)

    def check(self, *arguments):
        return self("check", "--json", *arguments)

    def process(self, *arguments, command=COMMAND):
        """In a process of its own, for what a test in this one cannot see."""
        done = subprocess.run([*command, *arguments], capture_output=True, text=True)
        return Ran(done.returncode, done.stdout, done.stderr)

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.check_output(command, cwd=self.root, text=True).strip()

    def commit(self, message="step"):
        if not (self.root / ".git").exists():
            self.git("init", "--quiet", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")
