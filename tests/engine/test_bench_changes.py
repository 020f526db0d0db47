"""What the runtime gate leaves out, and the search for a slow commit."""

import re

import pytest
from suites import WORK, benchmarks, by_name, gate, verdicts

import claimcube

pytestmark = pytest.mark.slow


@pytest.fixture
def counting(suite, tmp_path):
    """Its second module reads a file and imports late, and notes each of its setups."""
    suite.write("costs.txt", "1")
    suite.write("late.py", "COST = 1")
    benchmarks(
        suite,
        f"""
        import pathlib

        def setup():
            with open({str(tmp_path / ".log")!r}, "a") as log:
                log.write("x")

        def time_reads():
            library.work(int((pathlib.Path(__file__).parents[1] / "costs.txt").read_text()))

        def time_imports():
            import late
            library.work(late.COST)
        """,
        module="inputs",
    )
    suite.commit()
    log = tmp_path / ".log"
    suite.setups = lambda: len(log.read_text()) if log.exists() else 0
    return suite


def test_prose_and_comments_run_nothing(counting):
    counting.write("docs/guide.md", "Words")
    counting.write("late.py", "COST = (1)  # as it was")
    ran = gate(counting, "--strict")
    assert (ran.code, counting.setups()) == (0, 0)
    assert ran.claim["reason"] == "not run: only documentation and comments differ from HEAD"


def test_after_prose_a_pattern_is_tried_only_until_it_matches(suite, tmp_path):
    loaded = tmp_path / ".loaded"
    benchmarks(suite, f"open({str(loaded)!r}, 'w').close()\n{WORK}", module="slow_to_load")
    suite.commit()
    suite.write("README.md", "Words")
    ran = gate(suite, "work")
    assert (ran.code, ran.claim["id"], loaded.exists()) == (0, "bench/all", False)
    mistyped = gate(suite, "wrok")
    assert mistyped.code == 2 and "there is no benchmark that matches 'wrok'" in mistyped.text


def test_only_what_uses_a_change_is_timed_and_that_is_remembered(counting):
    counting.write("unused.py", "")
    assert set(verdicts(gate(counting, "inputs")).values()) == {"skipped"}
    before = counting.setups()
    assert set(verdicts(gate(counting, "inputs")).values()) == {"skipped"}
    assert counting.setups() == before == 4
    counting.write("costs.txt", "2")
    found = verdicts(gate(counting, "inputs"))
    assert found == {"inputs.time_reads": "fails", "inputs.time_imports": "skipped"}


def test_a_note_is_not_trusted_once_the_code_has_changed(counting):
    counting.write("unused.py", "")
    assert gate(counting, "time_imports").claim["verdict"] == "skipped"
    counting.write("late.py", "from later import COST")
    counting.write("later.py", "COST = 1")
    counting.commit()
    counting.write("later.py", "COST = 2")
    assert gate(counting, "time_imports").claim["verdict"] == "fails"


PARTS = """
import library

def first():
    '''Some words.'''
    library.work()

def second():
    library.work()

def remembered(calls=[]):
    calls.append(1)
    return second() if len(calls) > 1 else first()
"""


@pytest.fixture
def parts(suite):
    suite.write("parts.py", PARTS)
    names = "first", "second", "remembered"
    calls = "".join(f"def time_{name}():\n    parts.{name}()\n" for name in names)
    benchmarks(suite, f"import parts\n{calls}")
    suite.commit()
    return suite


def standings(ran):
    return {name[11:]: claim["standing"] for name, claim in by_name(ran).items()}


def test_only_those_that_enter_an_edited_function_are_timed_and_it_is_named(parts):
    slower = "def second():\n    library.work(0.001)\n    [0 for _ in range(50_000)]\n"
    parts.edit("parts.py", "def second():\n", slower)
    ran = gate(parts)
    assert standings(ran) == {"first": "unchanged", "second": "over", "remembered": "over"}
    timing, second = (
        by_name(ran)["speed.time_second"]["timing"],
        {"file": "parts.py", "name": "second"},
    )
    assert timing["edited"] == [second] and timing["grew"][0][0] == second
    assert "edited, and entered: second in parts.py" in by_name(ran)["speed.time_second"]["reason"]


def test_a_docstring_reaches_its_function_and_a_constant_all_that_load_it(parts):
    parts.edit("parts.py", "Some words", "Other words")
    assert standings(gate(parts, "first|second")) == {"first": "within", "second": "unchanged"}
    parts.edit("parts.py", "import library", "import library\nUNUSED = 1")
    assert standings(gate(parts, "second")) == {"second": "within"}


def test_a_trace_holds_for_a_later_base_unless_a_function_in_it_was_edited(parts):
    parts.write("unused.py", "")
    assert set(standings(gate(parts)).values()) == {"unchanged"}
    parts.edit("parts.py", "words.'''\n    library.work()", "words.'''\n    second()")
    parts.commit()
    parts.edit("parts.py", "def second():\n", "def second():\n    library.work()\n")
    assert standings(gate(parts, "first")) == {"first": "over"}


def test_a_trace_holds_only_for_the_variables_that_it_read(parts, monkeypatch):
    benchmarks(parts, "import os, parts\ndef time_part():\n    vars(parts)[os.environ['PART']]()")
    parts.commit()
    parts.edit("parts.py", "def second():\n", "def second():\n    library.work()\n")
    for part, standing in (("first", "unchanged"), ("second", "over")):
        monkeypatch.setenv("PART", part)
        assert gate(parts).claim["standing"] == standing


@pytest.mark.parametrize("observe", ["system", "python"])
def test_a_function_that_only_a_child_enters_counts(parts, monkeypatch, observe):
    monkeypatch.setenv("CLAIMCUBE_OBSERVE", observe)
    child = "[sys.executable, '-c', 'import library, parts; parts.second(); print(library.now)']"
    work = f"library.work(float(subprocess.check_output({child})))"
    benchmarks(parts, f"import subprocess, sys\ndef time_child():\n    {work}")
    parts.commit()
    parts.edit("parts.py", "def second():\n", "def second():\n    library.work()\n")
    assert gate(parts).claim["standing"] == "over"


def test_the_base_borrows_ignored_data_and_not_new_code(suite):
    suite.write(".gitignore", "data/")
    suite.write("data/cost", "1")
    read = "int(open(library.__file__.replace('library.py', 'data/cost')).read())"
    optional = f"try:\n    from extra import cost\nexcept ImportError:\n    cost = {read}\n"
    benchmarks(suite, optional + WORK.replace("library.work()", "library.work(cost)"))
    suite.commit()
    suite.write("extra.py", "cost = 2")
    assert gate(suite).claim["estimate"] == pytest.approx(2, rel=0.01)


def test_bisect_finds_the_slow_commit_past_one_that_crashes(suite):
    good = suite.git("rev-parse", "HEAD")
    suite.edit("library.py", "now = 0.0", "now = 1 / 0")
    suite.commit()
    suite.edit("library.py", "now = 1 / 0", "now = 0.0")
    suite.commit()
    suite.edit("library.py", "1.0,", "1.1,")
    slow = suite.commit()
    ran = suite("bisect", "--bench", "speed.time_work", "--good", good, "--json")
    assert ran.json.get("commit") == slow, ran.text
    wrong = suite("bisect", "--bench", "speed.time_work", "--good", "HEAD")
    assert wrong.code == 2 and "no slower" in wrong.text


def test_bisect_finds_a_speed_up_and_takes_the_options_of_bench(suite):
    good = suite.git("rev-parse", "HEAD")
    suite.edit("library.py", "1.0,", "0.9,")
    suite.commit()
    suite.edit("library.py", "0.9,", "0.5,")
    fast = suite.commit()
    suite.commit()
    options = "--factor", 1.2, "--budget", 5, "--no-build", "--config", "asv.conf.json", "--json"
    ran = suite("bisect", "--bench", "time_work", "--good", good, *options)
    assert ran.json.get("commit") == fast, ran.text
    assert (
        "--budget goes with --bench" in suite("bisect", "t/c", "--good", good, "--budget", 1).text
    )


def test_history_names_each_step_keeps_what_it_timed_and_leaves_the_tree(suite):
    start, commits = suite.git("rev-parse", "HEAD"), []
    for old, new in (("1.0,", "1.2,"), ("import random", "import random  # a note")):
        suite.edit("library.py", old, new)
        commits.append(suite.commit("<b>Edit</b>"))
    first = claimcube.bench_history(f"{start}..HEAD")
    assert [(commit.id, step.standing) for commit, step in first.steps] == [(commits[0], "over")]
    suite.edit("library.py", "1.2,", "0.6,")
    commits.append(suite.commit())
    ran = suite("bench", "--history", f"{start}..")
    assert (
        ran.code == 0 and "2 steps in 3 commits: 1 timed, 1 timed before, 1 reached no" in ran.text
    )
    assert f"{commits[2][:8]} step speed.time_work: faster 0.500" in ran.text
    assert suite.git("status", "--porcelain", "--ignored") == ""
    page = first.path.read_text()
    assert "&lt;b&gt;Edit" in page and "<b>Edit" not in page
    levels = map(float, re.findall(r"<title>\d: ([\d.]+)</title>", page))
    assert list(levels) == pytest.approx([1, 1.2, 1.2, 0.6], rel=0.01)


def test_after_a_failure_what_is_slow_to_look_at_is_left(suite, monkeypatch):
    monkeypatch.setattr("claimcube.commands.bench.AFTER_A_FAILURE", 0.2)
    monkeypatch.setattr("claimcube.results.timings.survey.PATIENCE", 0.2)
    suite.write("benchmarks/other.py", "import time\ndef time_long():\n    time.sleep(50)")
    suite.commit()
    suite.edit("library.py", "1.0,", "1.1,")
    ran = suite("bench", "--against", "HEAD")
    assert ran.code == 1 and "1 left for a later run" in ran.text
