"""Benchmarks that were written for pytest-benchmark or CodSpeed. These are timed for real."""

import pytest
from projects import Project
from suites import by_name, gate

pytestmark = pytest.mark.slow

REAL = """
import time

def wait():
    time.sleep(0.0001)

def other():
    return 1
"""
TESTS = """
import pytest, real

@pytest.fixture
def timed(benchmark):
    return lambda function: benchmark(function)

@pytest.mark.parametrize("name", ["wait", "other"])
def test_fixture(timed, name):
    assert timed(getattr(real, name)) is None

@pytest.mark.benchmark(group="waiting")
def test_mark(tmp_path):
    real.wait()

class TestMore:
    def test_pedantic(self, benchmark):
        benchmark.extra_info["note"] = 1
        benchmark.pedantic(lambda fresh: fresh.pop()(), setup=lambda: (([real.wait],), {}))

    @pytest.mark.skip(reason="needs a GPU")
    def test_skipped(self, benchmark):
        pass

def test_plain():
    raise AssertionError("it is no benchmark")
"""


@pytest.fixture
def tested(suite, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # which takes most of a round
    for path in ("asv.conf.json", "benchmarks"):
        suite.git("rm", "-rq", path)
    suite.write("real.py", REAL)
    suite.write("tests/old.txt", "")
    suite.write("perf/check_speed.py", TESTS)
    options = "-p xdist.plugin -n 2 --strict-markers -m 'not benchmark'"
    suite.write("pytest.ini", f"[pytest]\ntestpaths = tests\naddopts = {options}")
    suite.commit()
    suite.edit("real.py", "0.0001", "0.01")
    return suite


def test_the_fixture_and_the_mark_are_timed_with_no_configuration(tested):
    tested.write("tests/test_new.py", "")
    tested.write("tests/old.txt", "Edited")
    ran = gate(tested)
    found = {name.partition("::")[2]: claim["standing"] for name, claim in by_name(ran).items()}
    assert found == {
        "test_fixture[wait]": "over",
        "test_fixture[other]": "unchanged",
        "test_mark": "over",
        "TestMore::test_pedantic": "over",
        "TestMore::test_skipped": "skips itself",
    }
    assert "needs a GPU" in ran.out
    assert "!!" not in tested.git("status", "--porcelain", "--ignored")
    assert tested.git("ls-files", "--others") == "tests/test_new.py"


def test_they_still_run_after_init_has_written_an_asv_suite(tested):
    assert tested("init", "--bench").code == 0
    ran = gate(tested, "perf/check_speed.py::test_fixture[wait]")
    assert (ran.code, ran.claim["timing"]["edited"]) == (1, [{"file": "real.py", "name": "wait"}])


def test_a_test_that_cannot_be_collected_is_a_crash(tested):
    tested.edit("perf/check_speed.py", "def test_plain():", "def test_plain(:")
    ran = gate(tested)
    assert ran.code == 2 and "SyntaxError" in ran.claim["reason"]


def test_a_projects_own_fixture_of_that_name_is_no_benchmark(tested):
    tested.write("perf/check_speed.py", "def test_accuracy(benchmark):\n    pass")
    tested.write(
        "conftest.py", "import pytest\n@pytest.fixture\ndef benchmark():\n    return 'set'"
    )
    assert "no test uses pytest's benchmark fixture" in gate(tested).json["error"]


def test_they_may_have_a_repository_of_their_own(tested, tmp_path, monkeypatch):
    apart = Project(tmp_path / "apart")
    apart.write("test_speed.py", TESTS)
    apart.commit()
    monkeypatch.chdir(apart.root)
    ran = gate(apart, "test_mark", "--repo", tested.root)
    assert (ran.code, ran.claim["id"]) == (1, "bench/test_speed.py::test_mark")
