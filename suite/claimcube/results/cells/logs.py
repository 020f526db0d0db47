"""What each cell printed and took when it last ran, whether or not it gave a result."""

import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import msgspec

from claimcube.cache import Database
from claimcube.files import digest_of
from claimcube.results.cells.job import Job, Task
from claimcube.results.cells.lookup import shelf_of
from claimcube.results.cells.store import Store
from claimcube.results.contract import Log
from claimcube.results.dependencies.paths import DRAFTS
from claimcube.results.workers.drafts import FOLDER, NOTE, PRINTED
from claimcube.results.workers.folders import Folders
from claimcube.results.workers.messages import Outcome, decoded
from claimcube.results.workers.transcript import as_seen, saved_in, text_of

Timed = tuple[float, Outcome]


class Logs:
    """A result's log is stored with it. This keeps those of cells whose results are not stored."""

    def __init__(self, cache: Path, store: Store) -> None:
        self._cache, self._store = cache, store

    @cached_property
    def _unstored(self) -> Database:
        return Database(self._cache / "failures-1.sqlite")

    def note(self, cells: Sequence[tuple[Task, Outcome]]) -> None:
        entries = {
            _key(task): msgspec.msgpack.encode((time.time(), _without_numbers(outcome)))
            for task, outcome in cells
            if not (outcome.measurements and task.job.origin.cache)
        }
        if entries:
            self._unstored.put(entries)

    def of(self, job: Job, cells: Sequence[int], missing: Sequence[Task]) -> Iterator[Log]:
        """Once the job has all that the cache holds. A cell that serves several is given once."""
        tasks, seen = {task.cell: task for task in missing if task.job is job}, set()
        last = self._last(job, list(tasks.values()))
        for cell, point in zip(cells, job.points(cells), strict=True):
            if (labels := tuple(point.items())) in seen:
                continue
            seen.add(labels)
            (when, earlier), task = last.get(cell, (0.0, None)), tasks.get(cell)
            outcome, draft = job.outcomes.get(cell) or earlier, _draft(job, task)
            if draft and _written_at(draft / NOTE) > when:
                text = as_seen(saved_in(str(draft / PRINTED))).decode(errors="replace")
                yield Log(point, "unfinished", text, folder=draft / FOLDER)
                continue
            folder = _folder(job, outcome, draft)
            state = _state(outcome, is_current=cell in job.outcomes or not job.origin.cache)
            if not outcome:
                yield Log(point, state)
                continue
            seconds, problem = outcome.seconds or None, outcome.error or outcome.skipped
            text = text_of(outcome.log)
            yield Log(point, state, text, seconds, outcome.peak or None, folder, problem)

    def _last(self, job: Job, tasks: list[Task]) -> dict[int, Timed]:
        rows = {r.call: r for r in self._store.latest(shelf_of(job), [t.call for t in tasks])}
        unstored, last = self._unstored.get(list(map(_key, tasks))), {}
        for task in tasks:
            runs: list[Timed] = []
            if row := rows.get(task.call):
                runs.append((row.stored, decoded(row.outcome, "")))
            if entry := unstored.get(_key(task)):
                runs.append(msgspec.msgpack.decode(entry, type=Timed))
            if runs:
                last[task.cell] = max(runs, key=lambda run: run[0])
        return last

    def close(self) -> None:
        if database := vars(self).pop("_unstored", None):
            database.close()


def _key(task: Task) -> bytes:
    return digest_of(task.job.setting.places.root, task.job.scope, task.call).encode()


def _without_numbers(outcome: Outcome) -> Outcome:
    return msgspec.structs.replace(outcome, measurements=None)


def _state(outcome: Outcome | None, is_current: bool) -> str:
    if outcome is None:
        return "not run"
    if outcome.error:
        return "interrupted" if outcome.was_interrupted else "failed"
    if outcome.skipped:
        return "skipped"
    return "finished" if is_current else "outdated"


def _draft(job: Job, task: Task | None) -> Path | None:
    if not (task and job.origin.has_folder):
        return None
    return Path(job.setting.places.cache, DRAFTS, job.cells_of([task]).stages[0].key)


def _written_at(file: Path) -> float:
    try:
        return file.stat().st_mtime
    except OSError:
        return 0.0


def _folder(job: Job, outcome: Outcome | None, draft: Path | None) -> Path | None:
    folder = draft and draft / FOLDER
    if outcome and outcome.folder:
        folder = Path(Folders(job.setting.places.cache).path(outcome.folder))
    return folder if folder and folder.is_dir() else None
