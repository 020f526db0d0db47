"""Small files that are only read take a quicker way, which must notice all that the other does."""

import os
import time
from pathlib import Path

import pytest
from scoring import experiments, on_linux, scores

import claimcube

pytestmark = on_linux

WAYS = {
    "read": "score = lambda: read('a/n')",
    "from_two_folders": """
        score = lambda: os.chdir('b') or read('n') * 0 + (os.chdir('../a') or read('n'))""",
    "through_a_link": "score = lambda: read('link')",
    "then_its_time": """
        score = lambda: read('timed') and (0.9 if os.path.getmtime('timed') < 9 else 0.1)""",
    "by_its_descriptor": """
        score = lambda: 0.9 if os.fstat((file := open('timed')).fileno()).st_mtime < 9 else 0.1""",
}


def test_a_change_to_any_of_them_is_noticed(project):
    experiments(project, WAYS)
    for name in ("a/n", "b/n", "timed"):
        os.utime(project.write(name, "0.9"), (1, 1))
    Path("link").symlink_to("a/n")
    time.sleep(0.03)  # a file of this tick of the clock goes the ordinary way
    assert (scores(), claimcube.check().cells_run) == (dict.fromkeys(WAYS, 0.9), 0)
    project.write("a/n", "0.1")
    Path("timed").touch()
    assert scores() == dict.fromkeys(WAYS, 0.1)


@pytest.mark.parametrize("path", ["n", "link"])
def test_one_that_is_read_and_then_rewritten_is_not_taken_for_unchanged(project, path):
    experiments(project, {"e": f"score = lambda: (read('n'), write('{path}', 0.1))[0]"})
    project.write("n", "0.9")
    Path("link").symlink_to("n")
    time.sleep(0.03)
    assert [scores()["e"], scores()["e"]] == [0.9, 0.1]


def test_reading_them_does_not_wait_for_the_overseer(project):
    body = """
        def switches(): return __import__("resource").getrusage(0).ru_nvcsw
        def score():
            before = switches()
            for name in range(500): read(f"data/{name}")
            return switches() - before"""
    experiments(project, {"e": body})
    for name in range(500):
        project.write(f"data/{name}", "1")
    assert scores()["e"] < 100
