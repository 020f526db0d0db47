"""Whole processes, on a folder and on rclone's S3 server on loopback. Run by `make sharing`."""

import json
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
import venv
from pathlib import Path

import fsspec
import pytest
from projects import Project

TORCH = Path(__file__).parents[1] / "libraries/projects/torch"
KEYS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "only-for-loopback"}
CURVES = """
import numpy as np, xarray as xr
def measure(seed):
    return {"loss": xr.DataArray(np.random.default_rng(seed).random(20_000), dims="step")}
"""
CLAIMS = """
[experiment.e]
run = "study:measure"
isolate = false
replicate = "seed"
grid.seed = { count = 200 }
[claim.c]
value = 'loss.mean("step")'
below = 0.6
"""


class User:
    """With a clone, a home, a cache and a terminal of their own."""

    def __init__(self, place, python, variables):
        self.project, self._python = Project(place / "work" / f"{place.name}'s study"), python
        (place / "home").mkdir(parents=True)
        self._environment = {"HOME": str(place / "home"), "PATH": os.defpath, **variables}

    def clone(self, other):
        self.project.root.parent.mkdir(exist_ok=True)
        other.project.git("clone", "--quiet", ".", str(self.project.root))

    def start(self, *words):
        command = [self._python, "-m", "claimcube", *words, "--json"]
        place = {"cwd": self.project.root, "env": self._environment}
        return subprocess.Popen(command, stdout=subprocess.PIPE, **place)

    def __call__(self, *words, expect=0):
        printed = (process := self.start(*words)).communicate()[0]
        assert process.returncode == expect, printed
        return json.loads(printed)


@pytest.fixture(scope="session")
def other_python(tmp_path_factory):
    """Another environment, with the same versions."""
    place = tmp_path_factory.mktemp("environment")
    venv.create(place, symlinks=True)
    (site,) = place.glob("lib/python*/site-packages")

    def link_or_copy(source, target):
        try:
            os.link(source, target)
        except OSError:
            shutil.copy2(source, target)

    ours = sysconfig.get_path("purelib")
    shutil.copytree(ours, site, copy_function=link_or_copy, dirs_exist_ok=True)
    return str(place / "bin/python")


class Shared:
    def __init__(self, url, folder, variables):
        self.url, self.folder, self.variables = url, folder, variables

    def system(self):
        """And the store's path in it."""
        if endpoint := self.variables.get("AWS_ENDPOINT_URL"):
            key, secret = KEYS.values()
            return fsspec.url_to_fs(self.url, key=key, secret=secret, endpoint_url=endpoint)
        return fsspec.url_to_fs(self.url)

    def files(self, part):
        return sorted(self.folder.glob(f"*/{part}/*/*"))


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    folder = tmp_path / "served/bucket/study"
    folder.parent.mkdir(parents=True)
    if request.param == "folder":
        yield Shared(str(folder), folder, {})
        return
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--addr", f"127.0.0.1:{port}", "--auth-key", ",".join(KEYS.values())]
    options += ["--config", "", "--cache-dir", str(tmp_path / "rclone")]
    with subprocess.Popen(["rclone", "serve", "s3", *options, tmp_path / "served"]) as server:
        try:
            wait_until(lambda: is_listening(port))
            variables = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", **KEYS}
            yield Shared(
                "s3://bucket/study", folder, variables | {"AWS_EC2_METADATA_DISABLED": "true"}
            )
        finally:
            server.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def alice(store, tmp_path):
    terminal = {"USER": "alice", "TERM": "xterm-256color", "LANG": "C.UTF-8", "COLUMNS": "200"}
    return User(tmp_path / "alice", sys.executable, store.variables | terminal)


@pytest.fixture
def bob(store, tmp_path, other_python):
    runner = {"USER": "runner", "TERM": "dumb", "CI": "true", "CUDA_VISIBLE_DEVICES": ""}
    return User(tmp_path / "bob", other_python, store.variables | runner)


def assert_runs_nothing(user, store, count):
    pulled = user("cache", "pull", store.url)
    assert (pulled["would_run"], pulled["damaged"]) == ([], [])
    assert user("check", "--strict")["cells"] == {"run": 0, "cached": count}


def test_a_second_clone_runs_no_torch(store, alice, bob):
    shutil.copytree(TORCH, alice.project.root)
    alice.project.write(".gitignore", "checkpoints/\n__pycache__/")
    alice("record", "--jobs", "1")
    alice.project.commit()
    assert alice("cache", "push", store.url)["cells"] == 3
    bob.clone(alice)
    assert_runs_nothing(bob, store, 3)
    bob.project.edit("study.py", "range(2)", "range(3)")
    (group,) = bob("check", "--strict", "--no-run", expect=2)["would_run"]
    assert "the function measure in study.py changed" in group["why"]


def test_killed_pushes_two_at_once_and_damage_lose_nothing(store, alice, bob):
    alice.project.write("study.py", CURVES)
    alice.project.claims(CLAIMS)
    alice("record")
    alice.project.commit()
    bob.clone(alice)

    for count in (5, 80):
        with alice.start("cache", "push", store.url) as push:
            wait_until(lambda count=count: len(store.files("objects")) >= count)
            push.kill()
        assert push.returncode == -9
        assert bob("cache", "pull", store.url)["cells"] == 0

    pushes = [alice.start("cache", "push", store.url) for _ in range(2)]
    assert [json.loads(push.communicate()[0]).get("cells") for push in pushes] == [200, 200]
    assert len(store.files("cells")) == 1

    whole = [path for path in store.files("objects") if len(path.name) == 64]
    system, top = store.system()
    cut, altered, gone = (f"{top}/{path.relative_to(store.folder)}" for path in whole[:3])
    system.pipe_file(cut, system.cat_file(cut)[:100])
    system.pipe_file(altered, system.cat_file(altered)[:-20] + bytes(20))
    system.rm_file(gone)
    pulled = bob("cache", "pull", store.url)
    assert (pulled["cells"], len(pulled["damaged"])) == (197, 3)
    bob("check", "--strict", "--no-run", expect=2)

    alice("cache", "push", store.url)
    assert_runs_nothing(bob, store, 200)
    assert not any(KEYS["AWS_SECRET_ACCESS_KEY"] in p.read_text() for p in store.files("cells"))
