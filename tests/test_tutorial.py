"""The files and commands of the tutorials and the README, run as a reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import claimcube

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("page", "least"),
    [
        pytest.param("docs/tutorial.md", 11, marks=pytest.mark.slow),
        ("docs/tutorial-training.md", 4),
        ("README.md", 1),
    ],
)
def test_every_command_prints_what_the_page_shows(tmp_path, page, least):
    if page == "README.md":
        claimcube.init(tmp_path)
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "GIT_CONFIG_GLOBAL": os.devnull,
        **{f"GIT_{role}_NAME": "test" for role in ("AUTHOR", "COMMITTER")},
        **{f"GIT_{role}_EMAIL": "test@example.invalid" for role in ("AUTHOR", "COMMITTER")},
    }
    subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)
    commands = 0
    for name, body in re.findall(
        r'```\w+(?: title="(.*?)")?\n(.*?)```', (ROOT / page).read_text(), re.S
    ):
        if name:
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(body)
            continue
        for step in re.split(r"^\$ ", body, flags=re.M)[1:]:
            command, *shown = step.splitlines()
            ran = subprocess.run(
                command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True
            )
            assert ran.returncode == 0, ran.stdout + ran.stderr
            assert set(shown) <= {row.strip() for row in ran.stdout.splitlines()}, ran.stdout
            commands += 1
    assert commands >= least
