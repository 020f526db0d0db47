"""Set-ups in which a slowdown could pass unseen, or chance could pass for one."""

import shutil

import pytest
from projects import Project
from suites import LIBRARY, WORK, benchmarks, by_name, configure, gate, verdicts

pytestmark = pytest.mark.slow


def slow_down(project, name="library.py"):
    project.edit(name, "COST, NOISE = 1.0,", "COST, NOISE = 3.0,")


def assert_thrice_as_slow(ran):
    assert ran.code == 1, ran.text
    assert ran.claim["estimate"] == pytest.approx(3, rel=0.01)


def install(monkeypatch, tmp_path, source, name):
    site = tmp_path / "env" / "site-packages"
    (site / name).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, site / name)
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site))


def test_a_suite_in_a_repository_of_its_own_asks_for_the_checkout(suite, tmp_path):
    code = Project(tmp_path / "code")
    code.write("library.py", LIBRARY)
    code.commit()
    (suite.root / "library.py").unlink()
    configure(suite, project="library", repo="https://example.invalid/someone/library.git")
    suite.commit()
    slow_down(code)
    assert "name your checkout of it with --repo PATH" in gate(suite).json["error"]
    assert_thrice_as_slow(gate(suite, "--repo", code.root))


def test_an_address_may_be_this_repositorys_own(suite):
    configure(suite, repo="https://example.invalid/someone/toy.git")
    suite.git("remote", "add", "origin", "git@example.invalid:a-fork/toy")
    suite.commit()
    slow_down(suite)
    assert_thrice_as_slow(gate(suite))


@pytest.mark.parametrize("name", ["library.py", "library/__init__.py"])
def test_the_trees_code_runs_and_not_an_installed_copy(suite, tmp_path, monkeypatch, name):
    (suite.root / "library.py").unlink()
    install(monkeypatch, tmp_path, suite.write(f"lib/{name}", LIBRARY), name)
    suite.write("setup.py", "")
    suite.commit()
    slow_down(suite, f"lib/{name}")
    assert_thrice_as_slow(gate(suite))


def test_benchmarks_that_run_none_of_the_tree_are_an_error(suite, tmp_path, monkeypatch):
    (suite.root / "library.py").unlink()
    install(monkeypatch, tmp_path, suite.write("renamed.py", LIBRARY), "library.py")
    suite.commit()
    slow_down(suite, "renamed.py")
    ran = gate(suite)
    assert ran.code == 2 and "no benchmark ran any code of" in ran.json["error"]


def test_a_base_that_would_run_the_working_tree_is_an_error(suite):
    path = str(suite.write("costs.py", "COST = 1"))
    benchmarks(suite, f"exec(open({path!r}).read())\n{WORK}")
    suite.commit()
    suite.write("costs.py", "COST = 3")
    assert "take costs.py from the working tree" in gate(suite).json["error"]


def test_a_coroutine_is_awaited_and_so_is_its_setup(suite):
    benchmarks(
        suite,
        """
        import asyncio

        class Work:
            async def setup(self):
                self.loop = asyncio.get_running_loop()

            async def time_it(self):
                await asyncio.sleep(0)
                assert self.loop is asyncio.get_running_loop()
                library.work()
        """,
    )
    suite.commit()
    slow_down(suite)
    assert_thrice_as_slow(gate(suite))


def test_an_objects_size_is_gated_and_a_tracked_value_is_shown(suite, monkeypatch):
    monkeypatch.setattr("claimcube.commands.bench_verdicts.LOOKS", (5, 10))
    sized = "def mem_list():\n    return [0] * round(100_000 * library.COST)\n"
    benchmarks(suite, f"{sized}def track_cost():\n    return library.COST\ntrack_cost.unit = 'g'")
    suite.commit()
    slow_down(suite)
    ran = gate(suite)
    assert_thrice_as_slow(ran)
    assert by_name(ran)["speed.track_cost"]["reason"] == "tracked, and not judged: 1 g → 3 g"


def test_each_setting_of_the_matrix_is_timed(suite):
    configure(suite, matrix={"env_nobuild": {"WAY": [None, "new"], "SIZE": "2"}})
    work = "library.work(int(os.environ['SIZE']) / (1 if 'WAY' in os.environ else library.COST))"
    benchmarks(suite, f"import os\ndef time_work():\n    {work}")
    suite.commit()
    slow_down(suite)
    found = verdicts(gate(suite))
    assert found == {"speed.time_work [no WAY]": "holds", "speed.time_work [WAY=new]": "fails"}


def test_an_edit_in_a_submodule_counts_though_git_is_told_to_ignore_it(suite, tmp_path):
    inner = Project(tmp_path / "inner")
    inner.write("costs.py", "def cost():\n    return 1")
    inner.commit()
    suite.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(inner.root), "sub")
    suite.git("config", "--file", ".gitmodules", "submodule.sub.ignore", "dirty")
    benchmarks(suite, "from sub.costs import cost\ndef time_work():\n    library.work(cost())")
    suite.commit()
    suite.edit("sub/costs.py", "1", "3")
    assert_thrice_as_slow(gate(suite))


def test_memory_counts_in_a_child_and_under_a_larger_setup(suite):
    suite.write("real.py", "SIZE = 20_000_000")
    suite.write(
        "benchmarks/speed.py",
        """
        import subprocess, sys, real

        def peakmem_child():
            subprocess.run([sys.executable, "-c", f"b'x' * {real.SIZE}"], check=True)

        def peakmem_hidden():
            b"x" * real.SIZE
        peakmem_hidden.setup = lambda: b"x" * 150_000_000
        """,
    )
    suite.commit()
    suite.write("real.py", "SIZE = 120_000_000")
    for claim in by_name(gate(suite)).values():
        assert (claim["verdict"], claim["at"]) == ("fails", {"measure": "memory of the call"})


@pytest.mark.parametrize("draw", ["random.random()", "numpy.random.default_rng().random()"])
def test_both_sides_draw_the_same_data_where_no_seed_is_set(suite, draw):
    drawn = f"import {draw.partition('.')[0]}\nAT_THE_TOP = {draw}\n"
    work = f"def time_work(size):\n    library.work(size * AT_THE_TOP * {draw})"
    benchmarks(suite, f"{drawn}def setup_cache():\n    return {draw}\n{work}")
    suite.commit()
    suite.edit("library.py", "now = 0.0", "now, UNUSED = 0.0, 1")
    claim = gate(suite).claim
    assert (claim["verdict"], claim["estimate"]) == ("holds", pytest.approx(1))


def test_the_luck_of_one_setup_cache_is_no_slowdown(suite, tmp_path):
    """Only the first that this side makes is large."""
    mark = str(tmp_path / ".made")
    first = f"hasattr(library, 'UNUSED') and not os.path.exists({mark!r}) and open({mark!r}, 'w')"
    work = "def time_work(size):\n    library.work(size)"
    benchmarks(suite, f"import os\ndef setup_cache():\n    return 3 if {first} else 1\n{work}")
    suite.commit()
    suite.edit("library.py", "now = 0.0", "now, UNUSED = 0.0, 1")
    assert gate(suite).claim["verdict"] == "holds"


def test_parameters_whose_repr_differs_are_matched_by_position(suite):
    benchmarks(
        suite,
        """
        class Named:
            def __repr__(self):
                return f"Named({library.COST})"

        def time_work(thing):
            library.work()
        time_work.params = [[Named(), [object()], set("abcdefgh")]]
        """,
    )
    suite.commit()
    slow_down(suite)
    found = verdicts(gate(suite))
    assert list(found.values()) == ["fails"] * 3 and "speed.time_work([<object object>])" in found


def test_a_parameter_that_only_the_new_code_offers_is_listed(suite):
    benchmarks(suite, "def time_work(n):\n    pass\ntime_work.params = range(int(library.COST))")
    suite.commit()
    slow_down(suite)
    assert by_name(gate(suite, r"\((0|2)\)"))["speed.time_work(2)"]["standing"] == "new"
