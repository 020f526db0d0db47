"""A cell gives what a new Python process would give."""

import sys

import pytest
from scoring import experiments, scores

import claimcube
from claimcube.results.cells import telling

pytestmark = pytest.mark.all_cores

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere each cell loads anew")


def cells(project, top, value, keys="", **options):
    """The values of three cells that run in turn, each of which gives `value`."""
    project.write("trial.py", f"{top}\ndef measure(i):\n    return {{'x': {value}}}")
    project.claims("[experiment.e]\nrun = 'trial:measure'\ngrid.i = [0, 1, 2]", keys)
    return claimcube.run("t/e", jobs=1, **options).x.values.tolist()


def test_a_cell_sees_nothing_of_another(project):
    top = "import os\nSEEN = []\ndef leak(): SEEN.append(0); os.environ['N'] = 'x' * len(SEEN)"
    value = "leak() or len(SEEN) + len(os.environ['N'])"
    assert cells(project, top, value) == [2, 2, 2]
    assert cells(project, top, value, "isolate = false") == [2, 4, 6]
    ran = project("run", "t/e", "--fresh")
    assert "t/e i=2 differs from its cached result, in x (6.0, now 2.0)" in ran.text


@pytest.mark.parametrize(
    ("top", "value", "due"),
    [
        ("import random\nrandom.seed(0)", "random.random()", 0.8444),
        ("import numpy as np\nnp.random.seed(0)", "np.random.rand()", 0.5488),
        ("file = open('trial.py')", "len(file.read(4))", 4),
        (
            "from concurrent.futures import *\nP = ThreadPoolExecutor(1)\nP.submit(int).result()",
            "P.submit(int, 7).result(30)",
            7,
        ),
    ],
)
def test_what_a_module_sets_up_is_there_in_every_cell(project, top, value, due):
    assert cells(project, top, value) == [pytest.approx(due, abs=1e-4)] * 3


@pytest.mark.parametrize(
    ("top", "value", "due"),
    [
        ("Path('n').write_text('x')", "grown('n')", 2),
        (
            "shutil.rmtree('d', True), os.mkdir('d')",
            "Path(f'd/{i}').touch() or len(os.listdir('d'))",
            1,
        ),
        ("if os.path.exists('n'): os.remove('n')", "grown('n')", 1),
        ("log = open('n', 'w', 1)", "log.write('\\n') and os.path.getsize('n')", 1),
        (
            "open('n', 'w'); log = open('n', 'a', 1)",
            "log.write('\\n') and len(open('n').read())",
            1,
        ),
        ("Path('n').touch(), atexit.register(os.remove, 'n')", "os.path.getsize('n') + 1", 1),
    ],
)
def test_files_that_a_module_sets_up_are_as_new_in_every_cell(project, top, value, due):
    head = "import atexit, os, shutil\nfrom pathlib import Path\n"
    head += "def grown(name): return print(file=open(name, 'a')) or os.path.getsize(name)\n"
    assert cells(project, head + top, value) == [due] * 3


def test_what_an_object_saves_as_it_ends_is_saved(project):
    top = "import shelve\nKEPT = shelve.open('kept', writeback=True)"
    assert cells(project, top, "KEPT.setdefault('k', []).append(i) or len(KEPT['k'])") == [1, 2, 3]


def test_jax_may_compute_as_a_module_loads(project):
    pytest.importorskip("jax")
    project.write("trial.py", "import jax\nA = jax.numpy.ones(3)\nm = lambda: {'x': (A + 1).sum()}")
    project.claims("[experiment.e]\nrun = 'trial:m'\ntimeout = 120")
    assert claimcube.run("t/e").x == 6


@pytest.mark.parametrize(
    ("top", "value"),
    [
        ("import random", "random.random()"),
        ("import random\nX = random.random()", "X"),
        ("import random\nR = random.Random()", "R.random()"),
        ("import random, time\nrandom.seed(time.time())", "random.random()"),
        ("import time\nT = time.perf_counter()", "T"),
        ("from datetime import datetime\nclass C:\n    T = datetime.now()", "C.T.timestamp()"),
        (
            "import time, colorsys\ndef now(): return time.time_ns() % 10**9\nif 1:\n    T = now()",
            "T",
        ),
        ("import time\nT = time.monotonic_ns() % 10**9", "T"),
        ("import numpy.random as r", "r.rand()"),
        ("import numpy as np\nR = np.random.default_rng()", "R.random()"),
    ],
)
def test_cells_that_are_not_seeded_differ(project, top, value):
    assert len(set(cells(project, top, value))) == 3


def test_a_module_keeps_the_real_clocks(project):
    top = (
        "import timeit, types\nfrom time import monotonic, time\nKEPT = timeit.default_timer, time"
    )
    value = "all(isinstance(clock, types.BuiltinFunctionType) for clock in (*KEPT, monotonic))"
    assert cells(project, top, value) == [1, 1, 1]


@on_linux
def test_xarray_finishes_its_imports_once_and_no_other_library_is_imported_early(project):
    pytest.importorskip("dask")
    top = """import os, random, sys, xarray
random.seed(0)
def found(i):
    before = ("da" + "sk.array" in sys.modules) + 10 * ("colorsys" in sys.modules)
    import colorsys
    return before + random.random()"""
    assert cells(project, top, "found(i)") == [pytest.approx(1.8444, abs=1e-4)] * 3


@pytest.mark.parametrize("keys", ["", "isolate = false"])
def test_a_file_that_is_never_closed_is_written_out(project, keys):
    top = "class Log:\n    file = open('log', 'a')\nKEPT = {}"
    value = "Log.file.write(str(i)) + KEPT.setdefault(i, open(f'{i}.txt', 'w')).write('x')"
    cells(project, top, value, keys)
    assert (project.root / "log").read_text() == "012"
    assert [(project.root / f"{i}.txt").read_text() for i in range(3)] == ["x"] * 3


def test_the_order_of_a_set_is_fixed_unless_the_user_sets_it(project, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    fixed = cells(project, "", "hash('text') % 10**9")
    monkeypatch.setenv("PYTHONHASHSEED", "1")
    assert cells(project, "", "hash('text') % 10**9") != fixed
    monkeypatch.setenv("PYTHONHASHSEED", "0")
    assert cells(project, "", "hash('text') % 10**9", cache="new") == fixed


@pytest.mark.parametrize("keys", ["", "isolate = false"])
def test_a_cell_may_fork_and_close_its_output(project, keys):
    top = """import os, sys
def odd():
    print("hello")
    sys.stdout.close()
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    sys.exit(3)"""
    assert cells(project, top, "odd()", keys) == [3, 3, 3]


def test_signals_do_not_disturb_a_cells_use_of_files(project):
    top = """import glob, os, pickle, signal
def busy():
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 1e-4, 1e-4)
    found = sum(len(glob.glob("claims/*.toml")) for _ in range(200))
    signal.setitimer(signal.ITIMER_REAL, 0)
    return found * (pickle.loads(pickle.dumps(os.listdir)) is os.listdir)"""
    assert cells(project, top, "busy()") == [200] * 3


def test_a_result_past_the_limit_is_named(project):
    project.write(
        "trial.py",
        """
        import numpy as np
        from claimcube.results.workers import host
        host.MAX_BYTES = 10**6
        class Named(np.ndarray): dims, coords = ["n"], {}
        measure = lambda arm, seed: {"score": np.zeros(10**6).view(Named)}
        """,
    )
    assert "returned 8 MB, and the limit is 1 MB" in project("check", "--jobs", "1").text


@pytest.mark.parametrize(("key", "option"), [("timeout = 1", ()), ("", ("--timeout", "1"))])
def test_a_cell_that_never_ends_is_named_and_then_stopped(project, monkeypatch, key, option):
    monkeypatch.setattr(telling, "HEARTBEAT", 0.1)
    project.write("trial.py", "import time\nm = lambda i: {'x': time.sleep(600 * (i == 1)) or i}")
    claim = "[claim.c]\nvalue = 'x'\nabove = -1"
    project.claims("[experiment.e]\nrun = 'trial:m'\ngrid.i = [0, 1, 2]", key, claim)
    ran = project("check", "--jobs", "1", *option)
    assert "1 of 3 cells done; running t/e i=1" in ran.text
    assert ran.code == 2 and "cell i=1: it was stopped after 1 s" in ran.text
    assert dict(claimcube.explain("t/c").reruns) == {"it has not run with these arguments": 1}


@on_linux
@pytest.mark.parametrize("form", [(), ("--json",)])
def test_output_to_a_full_disk_gets_one_message(project, form):
    to_full = ["sh", "-c", '"$@" > /dev/full', "sh", sys.executable, "-m", "claimcube"]
    ran = project.process("check", *form, command=to_full)
    assert (ran.code, ran.err) == (
        2,
        "error: the output cannot be written: No space left on device\n",
    )


@on_linux
def test_calls_map_no_memory_however_deep_our_own_frames_put_them(project):
    body = """
        import resource
        def faults(): return resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        def call(): pass
        def descend(depth):
            for _ in range(2000): call()
            return depth and descend(depth - 1)
        def score():
            before = faults()
            return descend(400) or faults() - before"""
    experiments(project, {"e": body})
    assert scores()["e"] < 1000
