"""The cache's work and size as it grows, counted and not timed; and pruning it."""

import contextlib
import os
import time
from pathlib import Path

import pytest

import claimcube
from claimcube.results.cells import housekeeping
from claimcube.results.cells.store import Shelf, Store
from claimcube.results.dependencies.links import NOTHING
from claimcube.results.dependencies.of_files import File

DAY = 24 * 3600
READER = "def measure(seed):\n    return {'x': seed + int(open('data.txt').read())}"
CLAIMS = """
[experiment.e]
run = "trial:measure"
isolate = false
grid.seed = { count = 20 }
[claim.c]
value = "x"
at_least = 0
"""


def cache():
    return Path(os.environ["CLAIMCUBE_CACHE"])


@pytest.fixture
def reader(project):
    project.write("trial.py", READER)
    project.write("data.txt", "0")
    project.claims(CLAIMS)
    claimcube.check()
    return project


def sqlite_steps(monkeypatch):
    """How many instructions SQLite runs for a check that finds every cell in the cache."""
    steps, make = [], Store.__init__

    def counting(store, folder):
        make(store, folder)
        store._database._db.set_progress_handler(lambda: steps.append(1), 1)

    with monkeypatch.context() as patch:
        patch.setattr(Store, "__init__", counting)
        assert claimcube.check(no_run=True).cells_cached == 20
    return len(steps)


def test_a_cached_check_does_no_more_work_after_200_edits(reader, monkeypatch):
    after_one = sqlite_steps(monkeypatch)
    with contextlib.closing(Store(cache())) as store:
        with store._database.transaction() as db:
            keys = db.execute("SELECT project, scope, call FROM latest").fetchall()
        shelf = Shelf(*keys[0][:2], is_today=True)
        rows = store.latest(shelf, [call for _, _, call in keys])
        for edit in range(1, 200):  # as checks would leave them, and far sooner
            rest = store.put_link(NOTHING, {File("data.txt"): f"edit {edit}"})
            store.put(shelf, [row._replace(rest=rest, stored=time.time()) for row in rows])
    reader.write("data.txt", "200")
    assert claimcube.check().cells_run == 20
    assert claimcube.cache_info().projects[0].results == 20 * 201
    assert 0 < sqlite_steps(monkeypatch) <= 1.1 * after_one

    reader.write("data.txt", "0")
    assert claimcube.check(no_run=True).exit_code == 0
    assert sqlite_steps(monkeypatch) <= 1.1 * after_one


def test_cells_that_read_20_000_common_files_and_one_of_their_own_share_the_list(tmp_path):
    common = {File(f"data/{number}.txt"): f"{number:064x}" for number in range(20_000)}
    sizes = []
    with contextlib.closing(Store(tmp_path)) as store:
        for cell in range(4):
            own = {File(f"data/{cell * 4321}-own.txt"): "digest"}
            key = store.put_link(NOTHING, common | own)
            with store._database.transaction() as db:
                sizes += db.execute("SELECT sum(length(value)) FROM entries").fetchone()
    assert (sizes[-1] - sizes[0]) / 3 < sizes[0] / 100
    with contextlib.closing(Store(tmp_path)) as store:
        assert store.union([key]) == common | own


def test_a_change_to_any_of_many_files_is_seen(project):
    for number in range(300):
        project.write(f"data/{number}", "1")
    project.write("trial.py", READER.replace("int(open('data.txt').read())", "total()"))
    total = "def total():\n    return sum(int(open(f'data/{n}').read()) for n in range(300))\n"
    project.edit("trial.py", "def measure", total + "def measure")
    project.claims(CLAIMS.replace("count = 20", "count = 1"))
    claimcube.check()
    for number in (0, 177, 299):
        project.write(f"data/{number}", "2")
        assert dict(claimcube.explain("t/c").reruns) == {f"data/{number} changed": 1}
        project.write(f"data/{number}", "1")
    assert not claimcube.explain("t/c").reruns


def test_prune_drops_what_no_check_has_used(reader, monkeypatch):
    reader.write("data.txt", "1")
    claimcube.check()
    (size,) = claimcube.cache_info().projects
    assert (size.path, size.results) == (str(reader.root), 40)
    assert claimcube.cache_prune(30).results == 0

    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 20 * DAY)
    reader.write("data.txt", "0")
    assert claimcube.check(no_run=True).exit_code == 0
    monkeypatch.setattr(time, "time", lambda: now + 40 * DAY)
    assert "Dropped 20 results" in reader("cache", "prune").text
    assert claimcube.check(no_run=True).exit_code == 0
    reader.write("data.txt", "1")
    assert claimcube.check(no_run=True).exit_code == 2


def test_prune_waits_for_no_run_and_harms_none():
    with contextlib.closing(Store(cache())) as store:
        key = store.put_link(NOTHING, {File("data.txt"): "digest"})
        with pytest.raises(claimcube.UsageError, match="a run is using the cache"):
            housekeeping.prune(cache(), 0)
        assert store._database.get([key])
    housekeeping.prune(cache(), 0)
    with contextlib.closing(Store(cache())) as store:
        assert not store._database.get([key])
