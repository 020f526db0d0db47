"""Claim files under pytest."""

import os
import runpy
import subprocess
import sys

import pytest
from projects import CLAIM, EXPERIMENT, LEAD

from claimcube import pytest_plugin

FAILING = f"[claim.worse]\nvalue = {LEAD}\nbelow = 0"


def last_line(*arguments):
    options = "-q", "--assert=plain", "-p", "claimcube.pytest_plugin", "--claimcube-jobs=1"
    command = [sys.executable, "-m", "pytest", *options, *arguments]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    return done.stdout.splitlines()[-1]


def test_pytest_passes_where_check_would(project):
    project.claims(EXPERIMENT, CLAIM, FAILING, "[claim.far]\nskip = 'no data'")
    project("check")  # here, so that no new process has to import xarray
    assert last_line("claims").startswith("1 failed, 1 passed, 1 skipped")
    project("record")
    assert last_line("claims", "-k", "worse").startswith("1 passed, 2 deselected")
    project.edit("trial.py", "gain=1.0", "gain=1.5")
    project("check")
    assert last_line("--claimcube-strict").startswith("2 failed")


def test_subfolders_capitals_presets_and_records_without_a_file_are_collected(project):
    project.write("claims/gone.toml", EXPERIMENT + CLAIM)
    project("record")
    (project.root / "claims/gone.toml").unlink()
    project.write("claims/X.TOML", EXPERIMENT + FAILING)
    preset = "\n[preset.kind]\nclaim.worse.below = 9"
    project.write("claims/paper2/new.toml", EXPERIMENT + FAILING + preset)
    project("check")
    project("check", "--preset", "kind")
    assert last_line().startswith("3 failed, 1 passed")
    assert last_line("--claimcube-preset", "kind").startswith("1 passed")


def test_someone_elses_toml_in_a_folder_named_claims_imports_no_engine(project):
    project.write("tests/fixtures/claims/car.toml", "[claim]\nvalue = 1200\n[claim.car]\nyear = 9")
    project.write("tests/fixtures/claims/broken.toml", "not = = toml")
    project.write("tests/fixtures/claims/car.record.json", '{"format": "A4"}')
    project.write(
        "tests/test_a.py", "import sys\ndef test_a(): assert 'msgspec' not in sys.modules"
    )
    assert last_line("tests").startswith("1 passed in")


def test_an_old_pytest_is_offered_no_hook_that_it_would_refuse(monkeypatch):
    assert "pytest_collect_file" in runpy.run_path(pytest_plugin.__file__)
    monkeypatch.delattr(pytest, "StashKey")
    assert "pytest_collect_file" not in runpy.run_path(pytest_plugin.__file__)
