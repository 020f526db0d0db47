"""What the runtime gate leaves out, and the search for a slow commit."""

import pytest
from suites import WORK, benchmarks, by_name, gate, verdicts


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
            with open({str(tmp_path / "log")!r}, "a") as log:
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
    suite.setups = lambda: len((tmp_path / "log").read_text()) if (tmp_path / "log").exists() else 0
    return suite


def test_prose_and_comments_run_nothing(counting):
    counting.write("docs/guide.md", "Words")
    counting.write("late.py", "COST = (1)  # as it was")
    ran = gate(counting, "--strict")
    assert (ran.code, counting.setups()) == (0, 0)
    assert {claim["reason"] for claim in by_name(ran).values()} == {
        "not run: its code and inputs are the same at HEAD"
    }


def test_only_what_uses_a_change_is_timed_and_that_is_remembered(counting):
    counting.write("unused.py", "")
    assert set(verdicts(gate(counting, "inputs")).values()) == {"skipped"}
    before = counting.setups()
    assert set(verdicts(gate(counting, "inputs")).values()) == {"skipped"}
    assert counting.setups() == before == 2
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


def test_after_a_failure_what_is_slow_to_look_at_is_left(suite, monkeypatch):
    monkeypatch.setattr("claimcube.commands.bench.AFTER_A_FAILURE", 0.2)
    suite.write("benchmarks/other.py", "import time\ndef time_long():\n    time.sleep(50)")
    suite.commit()
    suite.edit("library.py", "1.0,", "1.1,")
    ran = suite("bench", "--against", "HEAD")
    assert ran.code == 1 and "1 left for a later run" in ran.text
