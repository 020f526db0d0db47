"""A cell reruns when another program would be found, or would do something else."""

import contextlib
import os
import sys

import pytest
from scoring import experiments, on_linux, scores, under_each_observer

import claimcube
from claimcube.results.dependencies.machine import Machine
from claimcube.results.dependencies.of_software import Program
from claimcube.results.dependencies.places import Places
from claimcube.results.fingerprints import Fingerprints


def program(project, path, score):
    (written := project.write(path, f"#!/bin/sh\necho {score}")).chmod(0o755)
    return str(written.parent.resolve())


@under_each_observer
def test_another_environment_comes_first_on_the_path(project, monkeypatch, observer):
    monkeypatch.setenv("CLAIMCUBE_OBSERVE", observer)
    project.write("run.sh", "simulate")
    bodies = {
        "direct": "score = lambda: says('simulate')",
        "by_shell": "score = lambda: says('simulate --fast', shell=True)",
        "by_script": "score = lambda: says('sh', 'run.sh')",
        "by_which": "import shutil\nscore = lambda: says(shutil.which('simulate'))",
    }
    experiments(project, bodies)
    for score in (0.9, 0.1):
        monkeypatch.setenv("PATH", program(project, f"../{score}/simulate", score), os.pathsep)
        assert scores() == dict.fromkeys(bodies, score)


@on_linux
def test_a_program_that_was_not_found_is_installed(project, monkeypatch):
    bodies = {
        "by_which": "import shutil\nscore = lambda: 0.1 if shutil.which('quick') else 0.9",
        "by_shell": "score = lambda: says('type quick >&2 && echo .1 || echo .9', shell=True)",
    }
    experiments(project, bodies)
    assert scores() == dict.fromkeys(bodies, 0.9)
    monkeypatch.setenv("PATH", program(project, "../other/slow", 0), os.pathsep)
    assert claimcube.check().cells_run == 0
    monkeypatch.setenv("PATH", program(project, "../new/quick", 0), os.pathsep)
    assert scores() == dict.fromkeys(bodies, 0.1)


def test_a_script_that_is_installed_beside_python(project, monkeypatch):
    places, values = Places("", (), "", "", {"PATH": ""}), set()
    for score in (0.9, 0.1):
        monkeypatch.setattr(sys, "executable", program(project, "bin/train", score) + "/python")
        with contextlib.closing(Fingerprints(project.root)) as fingerprints:
            values.add(Program("train").value(Machine(places, fingerprints)))
    assert len(values) == 2


@on_linux
def test_make_finds_its_target_up_to_date_until_a_source_is_edited(project):
    project.write("Makefile", "show: built\n\t@cat built\nbuilt: source\n\t@cp source built\n")
    os.utime(project.write("source", "0.9"), (0, 0))
    os.utime(project.write("built", "0.9"), (1, 1))
    experiments(project, {"e": "score = lambda: says('make', '--no-print-directory')"})
    assert (scores(), claimcube.check().cells_run) == ({"e": 0.9}, 0)
    project.write("source", "0.1")
    assert scores() == {"e": 0.1}


@pytest.fixture
def site(project, monkeypatch):
    folder = project.write("../site-packages/nothing", "").parent.resolve()
    monkeypatch.setenv("PYTHONPATH", str(folder))
    monkeypatch.syspath_prepend(folder)
    return folder


def test_a_scripts_optional_import_is_installed_or_an_editable_one_moves(project, site):
    project.write("optional.py", "try: from fast import S\nexcept ImportError: S = 0.9\nprint(S)")
    project.write("moved.py", f"import site\nsite.addsitedir('{site}')\nimport lab\nprint(lab.S)")
    names = "optional_import", "moved_install"
    runs = {n: f"score = lambda: says(sys.executable, '{n.partition('_')[0]}.py')" for n in names}
    experiments(project, runs)
    for score in (0.9, 0.1):
        lab = project.write(f"../{score}/lab.py", f"S = {score}")
        project.write(site / "lab.pth", os.path.relpath(lab.parent, site))
        assert scores() == {"optional_import": 0.9, "moved_install": score}
    project.write(site / "fast.py", "S = 0.1")
    assert scores()["optional_import"] == 0.1


def test_a_plugin_is_installed(project, site):
    body = """
        from importlib.metadata import entry_points
        score = lambda: 0.1 if entry_points(group="lab.methods") else 0.9"""
    experiments(project, {"e": body})
    assert scores() == {"e": 0.9}
    project.write(site / "plug-1.dist-info/entry_points.txt", "[lab.methods]\na = plug:a")
    assert scores() == {"e": 0.1}


def test_a_library_fills_a_class_of_settings_from_the_environment(project, monkeypatch, site):
    library = """
        import os
        class EnvSettingsSource:
            def __init__(self, cls):
                self.settings_cls, self.env_prefix = cls, cls.prefix
                self.found = {name.lower(): value for name, value in os.environ.items()}"""
    project.write(site / "pydantic_settings.py", library)
    body = """
        from pydantic_settings import EnvSettingsSource
        class Ours: prefix, model_fields = "lab_", {"rate": None}
        score = lambda: float(EnvSettingsSource(Ours).found["lab_rate"])"""
    experiments(project, {"e": body})
    for score in (0.9, 0.1):
        monkeypatch.setenv("LAB_RATE", str(score))
        assert scores() == {"e": score}
