"""The runtime gate, from the command line."""

import os
import signal
import subprocess
import sys
import time
from xml.etree import ElementTree

import pytest
from projects import COMMAND, Project, Ran, command_after
from suites import LIBRARY, WORK, benchmarks, by_name, configure, gate, verdicts

pytestmark = pytest.mark.slow


def slow_down(project, name="library.py", cost=1.1):
    project.edit(name, "COST, NOISE = 1.0,", f"COST, NOISE = {cost},")


def files_of(project):
    paths = (p for p in project.root.rglob("*") if p.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def test_uncommitted_work_that_is_slower_fails_and_nothing_is_touched(suite, tmp_path):
    slow_down(suite)
    before = files_of(suite)
    ran = suite("bench", "--against", "main", "--junit", tmp_path / "junit.xml")
    assert ran.code == 1
    assert "bench failed: 1 over 1.05 times the base speed.time_work" in ran.text
    assert "wall time 5 ms → 5.5 ms" in ran.text
    assert files_of(suite) == before
    failure = ElementTree.parse(tmp_path / "junit.xml").find(".//failure").get("message")
    assert "≤ 1.05" in failure and "record" not in failure


def test_the_factor_decides_and_a_pass_needs_no_record_even_when_strict(suite):
    slow_down(suite)
    ran = gate(suite, "--factor", 1.2, "--strict")
    assert (ran.code, ran.claim["verdict"]) == (0, "holds")
    assert ran.claim["estimate"] == pytest.approx(1.1, rel=1e-3)


def test_a_stale_bytecode_file_does_not_hide_an_edit(suite):
    path = suite.root / "library.py"
    subprocess.run([sys.executable, "-m", "compileall", "-q", path], check=True)
    status = path.stat()
    slow_down(suite)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    suite.commit()
    assert suite("bench", "--against", "HEAD~").code == 1


def test_what_the_budget_leaves_undecided_fails_only_when_strict(suite):
    benchmarks(
        suite,
        """
        from functools import cache
        from pathlib import Path

        def setup_cache():
            Path("rounds").write_text("")

        @cache
        def is_odd_round():
            return Path("rounds").write_text(Path("rounds").read_text() + "x") % 2

        def time_work():
            library.work(1 / library.COST if is_odd_round() else 1)
        """,
    )
    suite.commit()
    slow_down(suite)
    passed, failed = gate(suite, "--budget", 0), gate(suite, "--budget", 0, "--strict")
    assert (passed.claim["verdict"], passed.claim["basis"][:8]) == ("inconclusive", "2 rounds")
    assert (passed.code, failed.code) == (0, 1)


def test_an_asv_suite_runs_unchanged(suite, tmp_path):
    log = tmp_path / ".log"
    benchmarks(
        suite,
        f"""
        from asv_runner.benchmarks.mark import SkipNotImplemented, skip_for_params

        class Grid:
            params, param_names = (["slowed", "steady", "absent"], [1]), ("kind", "size")

            def setup_cache(self):
                with open({str(log)!r}, "a") as file:
                    print(library.COST, file=file)
                open("made", "w").close()
                return library.COST

            def setup(self, cost, kind, size):
                if kind == "absent":
                    raise NotImplementedError("needs a GPU")
                open("made").close()
                self.unused = True

            def time_it(self, cost, kind, size):
                assert self.unused and cost == library.COST
                self.unused = False
                library.work(1 if kind == "slowed" else 1 / cost + 0.001)

        def time_late():
            raise SkipNotImplemented("not today")

        @skip_for_params([(2,)])
        def time_marked(size):
            pass
        time_marked.params = [2]

        """,
    )
    suite.commit()
    slow_down(suite)
    ran = gate(suite)
    assert verdicts(ran) == {
        "speed.Grid.time_it('slowed', 1)": "fails",
        "speed.Grid.time_it('steady', 1)": "holds",
        "speed.Grid.time_it('absent', 1)": "skipped",
        "speed.time_late": "skipped",
        "speed.time_marked(2)": "skipped",
    }
    assert "needs a GPU" in ran.out and "not today" in ran.out
    assert set(log.read_text().split()) == {"1.0", "1.1"}
    assert list(verdicts(gate(suite, r"\('steady"))) == ["speed.Grid.time_it('steady', 1)"]


def test_waiting_and_memory_are_gated(suite):
    suite.write("real.py", "WAIT, SIZE = 0, 50_000_000")
    suite.write(
        "benchmarks/speed.py",
        """
        import time, real

        def time_wait():
            if real.WAIT:
                time.sleep(real.WAIT)
        time_wait.number = 1

        def peakmem_hold():
            return b"x" * real.SIZE
        """,
    )
    suite.commit()
    suite.write("real.py", "WAIT, SIZE = 0.005, 60_000_000")
    found = by_name(gate(suite))
    assert [claim["verdict"] for claim in found.values()] == ["fails", "fails"]
    assert found["speed.time_wait"]["at"] == {"measure": "wall time"}
    assert 1.1 < found["speed.peakmem_hold"]["estimate"] < 1.25


def test_a_module_that_starts_threads_is_not_forked(suite):
    pool = "from concurrent.futures import ThreadPoolExecutor as Pool\n"
    pool += "pool = Pool(1)\npool.submit(int).result()\n"
    benchmarks(suite, f"{pool}def time_work():\n    pool.submit(library.work).result(20)\n")
    suite.commit()
    slow_down(suite)
    assert gate(suite).claim["verdict"] == "fails"


def test_each_crash_is_told_and_the_rest_is_judged(suite):
    crashes = """
import os, signal, time

def time_raises():
    1 / (library.COST == 1)

def time_dies():
    print("last words", flush=True)
    os.kill(os.getpid(), 0 if library.COST == 1 else signal.SIGKILL)

def time_hangs():
    time.sleep(0 if library.COST == 1 else 60)
time_hangs.timeout = 1

def time_never_worked():
    raise OSError("no such device")
"""
    benchmarks(suite, crashes + WORK)
    suite.commit()
    slow_down(suite)
    ran = suite("bench", "--against", "HEAD")
    assert ran.code == 2
    assert "it raised ZeroDivisionError" in ran.text and "in time_raises" in ran.text
    assert "its process died (Killed) last words" in ran.text
    assert "it ran past its timeout of 1 s" in ran.text
    assert "at HEAD and here, it raised OSError: no such device" in ran.text
    assert "incomplete: 3 crashed, 1 crashed at the base, 1 over 1.05 times the base" in ran.text


def test_benchmarks_that_cannot_be_imported_are_a_crash(suite):
    suite.write("library.py", "def (")
    ran = gate(suite)
    assert (ran.code, ran.claim["verdict"]) == (2, "error")
    assert "SyntaxError" in ran.claim["reason"]


def test_new_and_gone_benchmarks_pass_and_do_not_blind_their_module(suite):
    benchmarks(suite, WORK + "def time_old():\n    pass\n")
    suite.commit()
    suite.write("library.py", LIBRARY + "novel = work\n")
    benchmarks(suite, "from library import novel\n" + WORK + "def time_new():\n    novel()\n")
    ran = gate(suite, "--strict")
    found = by_name(ran)
    assert (ran.code, found["speed.time_work"]["verdict"]) == (0, "holds")
    assert found["speed.time_new"]["reason"].startswith("new: ")
    assert found["speed.time_old"]["reason"].startswith("gone: ")
    suite.edit("library.py", "novel = work", "novel = None")
    assert gate(suite, "time_new").code == 2


def test_an_edited_benchmark_is_the_same_one_on_both_sides(suite):
    suite.edit("benchmarks/speed.py", "library.work()", "library.work(1)")
    claim = gate(suite).claim
    assert claim["estimate"] == pytest.approx(1) and claim["reason"].startswith("edited: ")


def test_a_base_at_which_nothing_runs_is_no_pass(suite):
    suite.write("library.py", "raise OSError('not built')")
    suite.commit()
    suite.write("library.py", LIBRARY)
    ran = gate(suite)
    assert ran.code == 2 and ran.claim["reason"] == "at HEAD, it raised OSError: not built"


@pytest.mark.parametrize("way", ["path", "own-path", "child"])
def test_the_base_runs_its_own_code_however_that_is_found(suite, monkeypatch, way):
    suite.write("lib/deep.py", "COST = 1")
    find = "import pathlib, sys; sys.path.insert(0, str(pathlib.Path(__file__).parents[1] / 'lib'))"
    read = "import deep; cost = deep.COST"
    if way == "child":
        child = "[sys.executable, '-c', 'import deep; print(deep.COST)']"
        read = f"import subprocess, sys; cost = int(subprocess.check_output({child}))"
    if way != "own-path":
        monkeypatch.setenv("PYTHONPATH", str(suite.root / "lib"))
        find = ""
    benchmarks(suite, f"{find}\n{read}\ndef time_work():\n    library.work(cost)\n")
    suite.commit()
    suite.write("lib/deep.py", "COST = 2")
    assert gate(suite).claim["estimate"] == pytest.approx(2, rel=0.01)


def test_mistakes_get_a_line_and_exit_2(suite, tmp_path, monkeypatch):
    def said(*arguments):
        ran = suite("bench", *arguments)
        assert ran.code == 2
        return ran.text

    assert "give either --against" in said()
    assert "did you mean 'speed.time_work'" in said("speed.time_wrok", "--against", "HEAD")
    assert "no regular expression" in said("(", "--against", "HEAD")
    assert "--factor is a ratio" in said("--factor", "nan", "--against", "HEAD")
    assert "--strict goes with --against" in said("--history", "HEAD~..HEAD", "--strict")
    assert "--out goes with --history" in said("--against", "HEAD", "--out", "page.html")
    assert "--deadline is a number of seconds" in said("--against", "HEAD", "--deadline", "0")
    assert "--repo: there is no folder" in said("--against", "HEAD", "--repo", "nowhere")
    assert "takes a range" in said("--history", "HEAD")
    assert "no commit in" in said("--history", "HEAD..HEAD")
    suite.commit()
    suite.git("clone", "--quiet", "--depth=1", suite.root.as_uri(), str(tmp_path / "shallow"))
    monkeypatch.chdir(tmp_path / "shallow")
    assert "git fetch --unshallow" in said("--against", "HEAD~")
    configure(Project(tmp_path / "shallow"), benchmark_dir="elsewhere")
    assert "benchmark_dir: there is no folder" in said("--against", "HEAD")
    (tmp_path / "shallow" / "asv.conf.json").write_text("{")
    assert "asv.conf.json" in said("--against", "HEAD")
    (tmp_path / "shallow" / "asv.conf.json").unlink()
    assert "`claimcube init --bench` writes one" in said("--against", "HEAD")


def test_without_asv_it_says_how_to_install_it(suite):
    hidden = command_after("import sys; sys.modules['asv'] = None")
    ran = suite.process("bench", "--against", "HEAD", command=hidden)
    assert ran.code == 2 and "pip install 'claimcube[bench]'" in ran.err


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_worker_outlives_a_killed_gate(suite, tmp_path):
    pids = tmp_path / ".pids"
    note = f"print(os.getpid(), file=open({str(pids)!r}, 'a'), flush=True)"
    hang = f"import os, time\ndef setup():\n    {note}\ndef time_work():\n    time.sleep(60)\n"
    benchmarks(suite, hang)
    slow_down(suite)
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([*COMMAND, "bench", "--against", "HEAD"], env=environment) as running:
        wait_until(lambda: pids.exists() and len(pids.read_text().split()) >= 2)
        running.send_signal(signal.SIGKILL)
    wait_until(lambda: not any(map(is_alive, pids.read_text().split())))


def test_ctrl_c_shows_what_was_decided(suite, tmp_path):
    began = tmp_path / ".began"
    hang = f"import time\ndef time_long():\n    open({str(began)!r}, 'w')\n    time.sleep(60)\n"
    suite.write("benchmarks/other.py", hang)
    suite.commit()
    suite.write("unused.py", "")
    assert gate(suite, "time_work").code == 0
    command = [*COMMAND, "bench", "--against", "HEAD", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as running:
        wait_until(began.exists)
        running.send_signal(signal.SIGINT)
        ran = Ran(0, *(text.decode() for text in running.communicate(timeout=30)))
    standings = {name: claim["standing"] for name, claim in by_name(ran).items()}
    assert standings == {"other.time_long": "left", "speed.time_work": "unchanged"}
    assert running.returncode == 130 and "goes on from them" not in ran.text


def test_the_deadline_ends_the_run_and_nothing_judged_is_no_pass(suite):
    benchmarks(suite, "import time\ndef time_work():\n    time.sleep(50)")
    suite.commit()
    slow_down(suite)
    ran = gate(suite, "--deadline", 1)
    assert (ran.code, ran.claim["standing"]) == (2, "left")
    assert ran.claim["reason"] == "left for a later run, since the deadline came first"


def test_a_gain_is_reported_in_a_table_of_before_and_after(suite):
    benchmarks(suite, WORK + "def time_same():\n    library.work(0.001 / library.COST)\n")
    suite.commit()
    slow_down(suite, cost=0.5)
    ran = suite("bench", "--against", "HEAD", "--markdown")
    assert ran.code == 0 and "bench passed: 1 faster, 1 within 1.05" in ran.out
    shown, folded = ran.out.split("<details>")
    assert r"| speed.time\_work | faster | 5 ms | 2.5 ms | 0.500 " in shown and "same" in folded


def is_alive(pid):
    try:
        with open(f"/proc/{pid}/stat") as file:  # noqa: PTH123
            return file.read().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
