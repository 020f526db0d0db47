"""A project that has some ways, and that is checked after each of some edits."""

import json
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pytest
from projects import Project
from results.differential.edits import EDITS
from results.differential.subjects import SUBJECTS, library
from results.differential.ways import HELPERS, WAYS

import claimcube

FAILED = -1  # the score of a way that raised, as when its file is gone
_HEAD = """import glob, importlib.util, os, pathlib, subprocess, sys
ROOT = pathlib.Path(__file__).parent
P, D, M = {path!r}, {folder!r}, 'made/{name}'
def total(text): return sum(map(float, text.split()))
def read(path): return total(pathlib.Path(path).read_text())
def write(path, number): pathlib.Path(path).write_text(str(number))
def own(name): return os.makedirs(M, exist_ok=True) or f'{{M}}/{{name}}'
def says(*words, **how):
    return total(subprocess.check_output(words, stderr=subprocess.DEVNULL, **how))
"""
_TAIL = f"""
def measure(seed):
    global SEED
    SEED = seed
    try: return {{'x': float(score())}}
    except Exception: return {{'x': {FAILED}}}
if __name__ == '__main__':
    print('{{"x": %r}}' % measure(int(sys.argv[1]))['x'])
"""


class Track(NamedTuple):
    """One cache, which is kept through all the edits."""

    observer: str
    manner: str  # "isolated" or "shared" functions, or "command"

    def __str__(self):
        return f"{self.observer}-{self.manner}"


@dataclass(frozen=True)
class Error:
    """In place of a number. A message may name a place, so any two are equal."""

    reason: str = field(compare=False)


class Comparison(NamedTuple):
    """Of one way, on one track, after one edit."""

    way: str
    edit: str
    track: Track
    warm: object  # after a refusal, once its advice was followed
    empty: object
    has_changed: bool  # what an empty cache gives, since the edit before
    refusal: str


def _tables(name, way, manner):
    if way.command:
        path = SUBJECTS[way.subject].path if way.subject in SUBJECTS else ""
        words = [word.replace("{P}", path) for word in way.command]
        keys = f"command = {json.dumps(words)}\nread.x = '\\d+'"
    elif manner == "command":
        keys = f"command = {json.dumps([sys.executable, f'way_{name}.py', '{seed}'])}"
    else:
        keys = f"run = 'way_{name}:measure'\nisolate = {json.dumps(manner == 'isolated')}"
    value = "x"
    if not way.command:
        keys += f"\ngrid.seed = {list(range(way.cells))}"
        value = " + ".join(f"{10_000**seed} * x.sel(seed={seed})" for seed in range(way.cells))
    claim = f"experiment = '{name}'\nvalue = '{value}'\nabove = 0"
    return f"[experiment.{name}]\n{keys}\n[claim.{name}]\n{claim}\n"


class Study:
    FIRST = 101

    def __init__(self, folder, ways, tracks, environment):
        self._folder, self._ways, self._tracks = folder, ways, tracks
        self.environment, self.number = environment, self.FIRST
        self.subjects = [s for n, s in SUBJECTS.items() if n in {WAYS[w].subject for w in ways}]
        self.working_folder = Path()
        self.checks = 0
        self.go_to(folder / "first place" / "project")
        self._write()
        self._expected = {}

    def go_to(self, root):
        self.root, self.project = root, Project(root)

    def lay_out(self, folder, number):
        for subject in self.subjects:
            if not (path := folder / subject.path).parent.exists():
                path.parent.unlink(missing_ok=True)  # a link, whose target another branch lacks
                path.parent.mkdir(parents=True)
            for stem, offset in {"spare": 600, "other": 300, "value": 0}.items():
                path.with_stem(stem).write_bytes(subject.content(number + offset))

    def _write(self):
        project = self.project
        for name, text in HELPERS.items():
            project.write(name, text)
        if any(WAYS[name].needs == "cc" for name in self._ways):
            (self.root / "tools/own.so").write_bytes(library(self.FIRST))
        for name in self._ways:
            subject = SUBJECTS.get(WAYS[name].subject, SUBJECTS["text"])
            head = _HEAD.format(path=subject.path, folder=subject.folder, name=name)
            project.write(f"way_{name}.py", head + WAYS[name].body + _TAIL)
        for manner in ("isolated", "shared", "command"):
            tables = (_tables(name, WAYS[name], manner) for name in self._ways)
            project.write(f"claims/{manner}.toml", "".join(tables))
        project.write(".gitignore", "made\n/data/saved\n/elsewhere\n__pycache__\n")
        self.lay_out(self.root, self.FIRST)
        self.environment.setenv("SCORE", str(self.FIRST))
        project.commit()
        project.git("tag", "first")

    def forget_what_cells_made(self):
        shutil.rmtree(self._folder / "made", ignore_errors=True)

    def _place(self, track):
        """Where its cells work. A command's do in the root."""
        return self.root if track.manner == "command" else self.root / self.working_folder

    def _check(self, track, cache, jobs, names=()):
        self.environment.setenv("CLAIMCUBE_OBSERVE", track.observer)
        self.environment.chdir(self.root / self.working_folder)
        self.checks += 1
        patterns = [f"{track.manner}/{name}" for name in names]
        claims = self.root / f"claims/{track.manner}.toml"
        results = claimcube.check(*patterns, claims=claims, cache=cache, jobs=jobs)
        self.environment.chdir(self._folder)
        return {result.id.partition("/")[2]: result for result in results}

    def _from_nothing(self, track, jobs):
        """With an empty cache, and with none of the files that cells made."""
        _start(self._place(track) / "made")
        with tempfile.TemporaryDirectory(dir=self._folder) as cache:
            results = self._check(track, cache, jobs)
        shutil.rmtree(self._place(track) / "made")
        return {name: _number(result) for name, result in results.items()}

    def _warm(self, track, jobs):
        """Each track has its own `made`, which is in the project only while it is checked."""
        made, place = self._place(track) / "made", self._place(track).relative_to(self.root)
        aside = self._folder / "made" / f"{track} {'-'.join(place.parts)}"
        aside.parent.mkdir(exist_ok=True)
        if aside.exists():
            aside.rename(made)
        else:
            _start(made)
        cache = self._folder / str(track)
        refusals = {}
        try:
            results = self._check(track, cache, jobs)
        except claimcube.UsageError as refusal:
            # Unseen work rests on other experiments' files, which this run may have written anew.
            if track.observer == "system" or "check again" not in str(refusal):
                raise
            results = self._check(track, cache, jobs)
            refusals[re.match(r"made/(\w+)", str(refusal))[1]] = str(refusal)
        for name, result in results.items():
            if advice := re.search(r"Delete (.+), or accept it as data", result.reason or ""):
                refusals[name] = result.reason
                _delete(self.root / advice[1])
        if refusals:
            # Without the kernel, a neighbour's new file can outdate a memo as it is being written.
            results |= self._check(
                track, cache, jobs if track.observer == "system" else 1, refusals
            )
        made.rename(aside)
        return {name: _number(result) for name, result in results.items()}, refusals

    def make(self, edit):
        """First mends what the last edit broke, so that any edit can follow."""
        self.number += 1
        self.working_folder = Path()
        folders = [self.root / subject.folder for subject in self.subjects]
        dangling = [path for folder in folders for path in folder.rglob("*") if not path.exists()]
        for link in dangling:
            link.unlink(missing_ok=True)
        if dangling or not all(folder.exists() for folder in folders):
            self.lay_out(self.root, self.number + 50)
        if edit in EDITS:
            EDITS[edit](self)

    def after(self, edit):
        """Two jobs fill the warm caches at one step, and the empty one at the next."""
        self.make(edit)
        jobs, expected, comparisons = 1 + self.number % 2, {}, []
        turn = self.number % len(self._tracks)
        for track in self._tracks[turn:] + self._tracks[:turn]:
            if (place := self._place(track)) not in expected:
                expected[place] = self._from_nothing(track, 3 - jobs)
            warm, refusals = self._warm(track, jobs)
            before, self._expected[track] = self._expected.get(track), expected[place]
            for name, empty in expected[place].items():
                has_changed = bool(before) and before[name] != empty
                outcome = warm[name], empty, has_changed, refusals.get(name, "")
                comparisons.append(Comparison(name, edit, track, *outcome))
        return comparisons


def _number(result):
    return Error(result.reason) if result.estimate is None else result.estimate


def _start(made):
    """With a file of the user's in it, so that no refusal advises deleting every way's files."""
    made.mkdir()
    (made / "README.md").touch()


def _delete(path):
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def compare(folder, ways, edits, tracks):
    """Yields the comparisons of the first check, and then those after each edit."""
    with pytest.MonkeyPatch.context() as environment:
        study = Study(folder, ways, tracks, environment)
        for edit in ("none", *edits):
            yield from study.after(edit)
