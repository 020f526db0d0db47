"""After any sequence of edits, checks and kills, a check gives what new processes would."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule
from projects import COMMAND, Project

import claimcube

TRIAL = """
import glob, importlib, os, subprocess
CONFIG = {"base": int(open(ROOT + "/config.txt").read())}
def measure(way):
    CONFIG["base"] += LEAK
    print(way, file=open(ROOT + "/log", "a"))
    if way == "module":
        x = importlib.import_module("mo" + "del").X
    elif way == "program":
        x = int(subprocess.check_output(["sh", "-c", "cat dat*.txt"], cwd=ROOT))
    elif way == "folder":
        x = len(glob.glob(ROOT + "/runs/*"))
    elif way == "link":
        x = int(open(os.path.realpath(ROOT + "/latest")).read())
    elif way == "memo":
        if not os.path.exists(ROOT + "/memo.txt"):
            print(0, file=open(ROOT + "/draft", "w"))
            os.replace(ROOT + "/draft", ROOT + "/memo.txt")
        x = int(open(ROOT + "/memo.txt").read())
    else:
        x = int(os.environ.get("SEQUENCE_SCORE", 0))
    return {"x": 10 * CONFIG["base"] + x}
"""
WAYS = ["module", "program", "folder", "link", "memo", "variable"]
EXPLORING = os.environ.get("HYPOTHESIS_PROFILE") == "explore"
DIGITS = st.integers(0, 2)


class Research(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.project = Project(Path(self.folder.name, "project"))
        self.cache, self.claims = Path(self.folder.name, "cache"), self.project.root / "claims"
        self.values, self.killed = {}, []
        for what in ("config", *WAYS):
            self.edit(what, 0)
        self.configure(isolate=True)

    def teardown(self):
        os.environ.pop("SEQUENCE_SCORE", None)
        # A killed run's workers may still write in the cache. They hold its stderr until they end.
        for run in self.killed:
            run.communicate(timeout=60)
        self.folder.cleanup()

    @rule(isolate=st.booleans())
    def configure(self, isolate):
        self.leak = int(isolate)  # only cells that leave no state may share a process
        head = f"ROOT = __file__.rpartition('/')[0]\nLEAK = {self.leak}"
        self.project.write("trial.py", head + TRIAL)
        keys = f"run = 'trial:measure'\nisolate = {json.dumps(isolate)}\ngrid.way = {WAYS}"
        claims = (f"[claim.{way}]\nvalue = 'x.sel(way=\"{way}\")'\nabove = 11" for way in WAYS)
        self.project.claims("[experiment.e]", keys, *claims)

    @rule(what=st.sampled_from(["config", *WAYS]), value=DIGITS)
    def edit(self, what, value):
        self.values[what] = value
        if what == "variable":
            os.environ["SEQUENCE_SCORE"] = str(value)
        elif what == "folder":
            for run in self.project.root.glob("runs/*"):
                run.unlink()
            for run in range(value):
                self.project.write(f"runs/{run}", "")
        elif what == "link":
            if not (target := self.project.root / f"versions/{value}").exists():
                self.project.write(target, str(value))
            (link := self.project.root / "link").symlink_to(target)
            link.replace(link.with_name("latest"))
        elif what == "memo":
            memo = self.project.root / "memo.txt"
            self.project.write(memo, str(value)) if value else memo.unlink(missing_ok=True)
        elif what == "module":
            self.project.write("model.py", f"X = {value}")
        else:
            self.project.write("config.txt" if what == "config" else "data.txt", str(value))

    # Not the memo, which a cell could write over the edit.
    @rule(
        what=st.sampled_from(sorted({"config", *WAYS} - {"memo"})),
        value=DIGITS,
        delay=st.floats(0, 0.02),
    )
    def edit_during_a_run_and_kill_it(self, what, value, delay):
        log = self.project.write("log", "")
        command = [*COMMAND, "check", "--fresh", "--claims", self.claims, "--cache", self.cache]
        run = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        self.killed.append(run)
        while run.poll() is None and not log.read_text():
            time.sleep(0.002)
        self.edit(what, value)
        time.sleep(delay)
        run.kill()
        run.wait()
        self.check(set(WAYS), 1)

    @rule(ways=st.sets(st.sampled_from(WAYS), min_size=1), jobs=st.integers(1, 3))
    def check(self, ways, jobs):
        patterns = [f"t/{way}" for way in ways]
        results = claimcube.check(*patterns, claims=self.claims, cache=self.cache, jobs=jobs)
        if any("Delete memo.txt" in str(result.reason) for result in results):
            assert self.values["memo"] == 0  # so a cell wrote it, under another config
            self.edit("memo", 0)
            results = claimcube.check(*patterns, claims=self.claims, cache=self.cache, jobs=jobs)
        due = {f"t/{w}": 10 * (self.values["config"] + self.leak) + self.values[w] for w in ways}
        assert {r.id: (r.estimate, r.verdict) for r in results} == {
            claim: (x, "holds" if x > 11 else "fails") for claim, x in due.items()
        }

    @precondition(lambda _: EXPLORING)  # it is slow, and `check` knows the right answers too
    @rule()
    def agree_with_a_new_process_on_an_empty_cache(self):
        with tempfile.TemporaryDirectory() as empty:
            options = "--json", "--claims", str(self.claims)
            new = self.project.process("check", *options, "--cache", empty).json["claims"]
        assert self.project("check", *options, "--cache", self.cache).json["claims"] == new


def test_one_sequence_that_has_every_step():
    """A few drawn sequences may lack a step, so this one stands beside them."""
    research = Research()
    try:
        for isolate, jobs in ((True, 2), (False, 1)):
            research.configure(isolate=isolate)
            research.check(ways={"module", "memo"}, jobs=jobs)
            for what in ("config", *WAYS):
                research.edit(what=what, value=jobs)
            research.check(ways=set(WAYS), jobs=3 - jobs)
        research.edit_during_a_run_and_kill_it(what="module", value=2, delay=0)
        research.agree_with_a_new_process_on_an_empty_cache()
    finally:
        research.teardown()


TestResearch = Research.TestCase
if not EXPLORING:
    TestResearch.settings = settings(max_examples=4, stateful_step_count=8, phases=[Phase.generate])
