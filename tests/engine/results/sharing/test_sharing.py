"""Push in one clone, and pull in another that has its own path, home and cache."""

import base64
import hashlib
import json
import os
import pickle
import re
import shlex
import shutil
from pathlib import Path

import msgspec
import pytest
from projects import Project

import claimcube
from claimcube.results.sharing.remote import Remote

SECRET = "correct horse battery staple"
TRIAL = """
import os, pathlib
import numpy

class Curve(numpy.ndarray):
    dims, coords = ("step",), {}

def measure(seed):
    print("the phrase is", os.environ["PHRASE"])
    home = pathlib.Path.home()
    offset = sum(int(path.read_text()) for path in (home / "offset", pathlib.Path("../beside")))
    if (home / ".trialrc").exists() or not os.path.getsize("large"):
        offset = 0
    return {"x": seed + offset, "curve": numpy.full(1000, seed).view(Curve)}
"""
CLAIMS = """
[experiment.e]
run = "trial:measure"
grid.seed = [1, 2, 3]
[claim.c]
value = "x"
above = 0
"""


def settle(place, patch):
    patch.setenv("HOME", str(place / "home"))
    patch.setenv("CLAIMCUBE_CACHE", str(place / "cache"))
    patch.setenv("PHRASE", SECRET)
    for name in ("TERM", "LANG", "USER", "CI"):
        patch.delenv(name, raising=False)
    patch.chdir(place / "lab/study")


@pytest.fixture(scope="module")
def author(tmp_path_factory):
    place = tmp_path_factory.mktemp("alice")
    project = Project(place / "lab/study")
    project.write("trial.py", TRIAL)
    project.claims(CLAIMS)
    for name in ("../beside", "../../home/offset"):
        project.write(name, "10")
    with (project.root / "large").open("wb") as file:
        file.truncate(33 << 20)  # so that it is known by its size and time
    with pytest.MonkeyPatch.context() as patch:
        settle(place, patch)
        assert claimcube.record(jobs=1).exit_code == 0
        assert claimcube.cache_push(place / "store").cells == 3
    return place


@pytest.fixture
def clone(author, tmp_path, monkeypatch):
    for name in ("lab", "home", "store"):
        shutil.copytree(author / name, tmp_path / name, ignore=shutil.ignore_patterns("large"))
    with (tmp_path / "lab/study/large").open("wb") as file:
        file.truncate(33 << 20)
    settle(tmp_path, monkeypatch)
    for name, value in {"TERM": "dumb", "LANG": "C", "USER": "bob", "CI": "true"}.items():
        monkeypatch.setenv(name, value)
    return Project(tmp_path / "lab/study")


@pytest.fixture
def store(clone, tmp_path):
    return tmp_path / "store"


def index_in(store):
    (path,) = store.glob("*/cells/*/*")
    return path


def rewrite_index(store, edit):
    """With a checksum that is right, as a faulty or newer program would give it."""
    path = index_in(store)
    document = json.loads(path.read_bytes())
    edit(document)
    data = json.dumps(document).encode()
    path.unlink()
    path.with_name(path.name[:12] + hashlib.sha256(data).hexdigest()).write_bytes(data)


def test_the_recipe_for_ci_runs_nothing_and_writes_only_in_the_cache(clone, store, tmp_path):
    page = (Path(__file__).parents[4] / "docs/ci.md").read_text()
    steps = re.findall(r"run: claimcube (cache pull \S+|check .*--no-run[^|\n]*)", page)
    assert len(steps) == 2
    assert clone("check", "--strict", "--no-run").code == 2
    before = set(tmp_path.rglob("*"))
    for step in steps:
        assert clone(*(store if "://" in word else word for word in shlex.split(step))).code == 0
    assert all(
        path.is_relative_to(tmp_path / "cache") for path in set(tmp_path.rglob("*")) - before
    )
    assert clone.check("--strict").json["cells"] == {"run": 0, "cached": 3}
    assert claimcube.run("t/e").curve.sum("step").values.tolist() == [1000, 2000, 3000]
    again = claimcube.cache_pull(store)
    assert (again.cells, again.already_here, again.bytes) == (0, 3, 0)


def test_data_beside_the_project_need_not_be_where_the_author_had_it(author, clone, store):
    moved = (author / "lab").rename(author / "on another machine")
    try:
        assert claimcube.cache_pull(store).cells == 3
    finally:
        moved.rename(author / "lab")
    (clone.root / "../beside").unlink()
    assert claimcube.check(no_run=True).would_run[0].why == "../beside is gone"


def test_a_push_reveals_no_value_and_no_home(author):
    sent = b"".join(p.read_bytes() for p in (author / "store").rglob("*") if p.is_file())
    assert b"PHRASE=" in sent and b"$HOME/offset" in sent
    assert SECRET.encode() not in sent and os.fsencode(author / "home") not in sent


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("../../home/offset", "home/offset changed"),
        ("../../home/.trialrc", ".trialrc now exists"),
        ("../beside", "../beside changed"),
        ("large", "large changed"),
        ("$PHRASE", "the variable PHRASE changed"),
    ],
)
def test_a_result_is_not_used_where_something_differs(clone, store, monkeypatch, name, told):
    if name.startswith("$"):
        monkeypatch.setenv(name[1:], "another")
    else:
        (clone.root / name).touch()
        with (clone.root / name).open("r+") as file:
            file.write("77")
    pulled = claimcube.cache_pull(store)
    assert pulled.cells == 0 and told in pulled.would_run[0].why
    assert claimcube.check(no_run=True).exit_code == 2


@pytest.mark.parametrize("part", ["cells", "objects"])
@pytest.mark.parametrize("damage", ["cut", "altered"])
def test_damage_is_passed_over_and_a_push_mends_it(author, clone, store, part, damage):
    path = min(store.glob(f"*/{part}/*/*"))
    data = path.read_bytes()
    path.write_bytes(data[:-9] if damage == "cut" else data[:-9] + b"123456789")
    ran = clone("cache", "pull", store)
    assert ran.code == 0 and "does not match its checksum" in ran.text
    assert claimcube.check(no_run=True).cells_cached == (0 if part == "cells" else 2)
    with pytest.MonkeyPatch.context() as patch:
        settle(author, patch)
        assert claimcube.cache_push(store).bytes == len(data)
    assert not claimcube.cache_pull(store).would_run


def with_dependency(*fields):
    return lambda index: index["links"][0][1].append([list(fields), "value"])


def with_outcome(data):
    inline = {"outcome": base64.b64encode(data).decode(), "outcome_object": None}
    return lambda index: [cell.update(inline) for cell in index["cells"]]


MALFORMED = {
    "an unknown kind": with_dependency("os.system", "true"),
    "a field of another type": with_dependency("File", 3),
    "a name that no file has": with_dependency("Depends", "a\0b/*"),
    "a circle": lambda index: index["links"][0][0].append(1),
    "a path for an object": lambda index: index["cells"][0].update(outcome_object="../../x"),
    "a pickle": with_outcome(pickle.dumps({"x": 1.0})),
    "an array of objects": with_outcome(msgspec.msgpack.encode([{"x": [{}, b"8 bytes.", "O"]}])),
}


@pytest.mark.parametrize("fault", MALFORMED)
def test_an_entry_that_is_not_well_formed_is_not_stored(clone, store, fault):
    rewrite_index(store, MALFORMED[fault])
    pulled = claimcube.cache_pull(store)
    assert pulled.damaged and not claimcube.cache_info().projects


def test_a_push_that_stops_at_any_write_names_nothing_missing(author, clone, tmp_path):
    place = Remote._place
    for allowed in (0, 2, 3):
        store, turns = tmp_path / f"stopped-{allowed}", iter(range(allowed))

        def stopping(remote, name, write, turns=turns):
            if next(turns, None) is None:
                raise OSError("the connection was lost")
            place(remote, name, write)

        with pytest.MonkeyPatch.context() as patch:
            settle(author, patch)
            patch.setattr(Remote, "_place", stopping)
            with pytest.raises(claimcube.UsageError, match="connection was lost"):
                claimcube.cache_push(store)
        assert not list(store.glob("*/cells/*/*"))
        assert len(list(store.glob("*/objects/*/*"))) == allowed


def test_mistakes_are_named(clone, store):
    assert "nothing has been pushed to" in clone("cache", "pull", store / "typo").text
    assert "run `claimcube check` first" in clone("cache", "push", store).text
    ran = clone("cache", "pull", "unheard-of://bob:hunter2@127.0.0.1/x")
    assert ran.code == 2 and "cannot be used" in ran.text and "hunter2" not in ran.text
