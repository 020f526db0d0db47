"""The same cells on Dask distributed. Each worker must show the same code and inputs."""

import contextlib
import pickle
import threading
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from claimcube.cache import cache_folder
from claimcube.claimfiles.model import Experiment, Input
from claimcube.claimfiles.project import import_roots
from claimcube.errors import UsageError
from claimcube.labels import Label
from claimcube.results.cells.code import CodeFinder
from claimcube.results.cells.job import Job
from claimcube.results.cells.outcome import Outcome
from claimcube.results.cells.pool import LocalSlot, Slot
from claimcube.results.cells.process import WorkerDied
from claimcube.results.contract import Progress
from claimcube.results.inputs import Inputs, Unavailable

_PATIENCE = 30  # seconds to wait for the scheduler, and for a first worker
_BUDGET = 0.25  # a task costs Dask milliseconds, so quick cells travel in larger batches


@dataclass(frozen=True)
class Order:
    """What a worker needs to find the job's code and inputs for itself."""

    id: str
    experiment: Experiment
    own_inputs: dict[str, Path]
    stand_ins: bool
    manifest: dict[str, str]


@dataclass(frozen=True)
class Refusal:
    worker: str
    why: str


@contextlib.contextmanager
def cluster_slots(address: str, jobs: int | None, listener: Progress) -> Iterator[Sequence[Slot]]:
    try:
        from distributed import Client
    except ImportError:
        raise UsageError("--scheduler needs Dask: pip install distributed") from None
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as problem:
        raise UsageError(f"--scheduler {address} cannot be reached: {problem}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except Exception:  # the type of Dask's time-out differs between its releases
            raise UsageError(f"--scheduler {address} has no worker: start `dask worker`") from None
        cluster = _Cluster(client, listener)
        # Two a thread, so that a worker has its next batch at hand.
        yield [_ClusterSlot(cluster) for _ in range(jobs or 2 * sum(client.nthreads().values()))]
        client.run(_release, cluster.run_id, on_error="ignore")


class _Cluster:
    def __init__(self, client: Any, listener: Progress) -> None:
        self.client, self._listener = client, listener
        self.run_id = uuid.uuid4().hex
        self._refused: dict[bytes, dict[str, str]] = {}
        self._lock = threading.Lock()

    def order(self, job: Job) -> Order:
        own = {found.name: Path(found.label) for found in job.inputs if found.origin == "own"}
        stand_ins = any(found.origin == "stand-in" for found in job.inputs)
        experiment = replace(job.experiment, grid={}, published=())
        own = {name: path.absolute() for name, path in own.items()}
        return Order(f"{self.run_id} {id(job)}", experiment, own, stand_ins, job.manifest)

    def refuse(self, job: Job, refusal: Refusal) -> None:
        with self._lock:
            refused = self._refused.setdefault(job.state, {})
            if refusal.worker not in refused:
                self._listener.warned(f"worker {refusal.worker} is refused: {refusal.why}")
            refused[refusal.worker] = refusal.why

    def restriction(self, job: Job) -> dict[str, Any]:
        with self._lock:
            refused = dict(self._refused.get(job.state, {}))
        if not refused:
            return {}
        if not (trusted := [w for w in self.client.nthreads() if w not in refused]):
            raise UsageError(f"every worker is refused: {next(iter(refused.values()))}")
        # Loose, so that the task moves on if they die; whoever gets it is checked in turn.
        return {"workers": trusted, "allow_other_workers": True}


class _ClusterSlot:
    def __init__(self, cluster: _Cluster) -> None:
        self._cluster = cluster
        self._woken = threading.Event()
        self._stopped = False

    def run(self, job: Job, points: list[dict[str, Label]]) -> list[Outcome]:
        from distributed import KilledWorker

        cluster = self._cluster
        while not self._stopped:
            self._woken.clear()
            arguments = pickle.dumps((cluster.order(job), points))  # opaque to Dask's graph walk
            future = cluster.client.submit(
                _serve, arguments, pure=False, **cluster.restriction(job)
            )
            future.add_done_callback(lambda _: self._woken.set())
            while not (future.done() or self._stopped):
                self._woken.wait(0.2)
                self._woken.clear()
            try:
                answer = [] if self._stopped else pickle.loads(future.result())
            except KilledWorker:
                raise WorkerDied("each Dask worker that tried it died") from None
            except Exception as problem:
                raise UsageError(f"the cluster failed: {problem!r}") from None
            if isinstance(answer, Refusal):
                cluster.refuse(job, answer)
            elif isinstance(answer, WorkerDied):
                raise answer
            else:
                return list(answer)
        return []

    def interrupt(self) -> None:
        self._stopped = True
        self._woken.set()

    def close(self) -> None:
        pass


# What follows runs on a Dask worker, whose threads each keep a local slot.
_thread = threading.local()
_slots: dict[str, list[LocalSlot]] = {}
_finding = threading.Lock()  # an input's function changes the import system while it runs


def _serve(arguments: bytes) -> bytes:
    from distributed import get_worker

    order, points = pickle.loads(arguments)
    run_id = order.id.partition(" ")[0]
    try:
        if getattr(_thread, "order_id", None) != order.id:
            _begin(order, run_id)
        outcomes = _thread.slot.run(_thread.job, points)
    except (UsageError, Unavailable) as problem:
        return pickle.dumps(Refusal(get_worker().address, str(problem)))
    except WorkerDied as death:
        return pickle.dumps(death)
    return pickle.dumps(outcomes)


def _begin(order: Order, run_id: str) -> None:
    with _finding:
        experiment = _localised(order.experiment)
        inputs = Inputs(cache_folder(), order.own_inputs, order.stand_ins)
        code = CodeFinder(import_roots(experiment.claim_file)).code(str(experiment.origin))
        job = Job(experiment, code, [inputs.find(item) for item in experiment.inputs])
    entries = sorted(job.manifest.keys() | order.manifest.keys())
    if differing := [e for e in entries if job.manifest.get(e) != order.manifest.get(e)]:
        raise UsageError(f"its {', '.join(differing[:5])} differs from this machine's")
    if getattr(_thread, "run_id", None) != run_id:
        if hasattr(_thread, "slot"):
            _thread.slot.close()
        _thread.slot, _thread.run_id = LocalSlot(cache_folder(), 1, _BUDGET), run_id
        _slots.setdefault(run_id, []).append(_thread.slot)
    _thread.job, _thread.order_id = job, order.id


def _localised(experiment: Experiment) -> Experiment:
    """A worker that was started in a copy of the project uses it; else the client's paths."""
    there, claim_file = experiment.claim_file.parents[1], experiment.claim_file
    if not (Path.cwd() / claim_file.relative_to(there)).exists():
        return experiment

    def here(path: Path) -> Path:
        return Path.cwd() / path.relative_to(there) if path.is_relative_to(there) else path

    def local(item: Input) -> Input:
        return replace(item, claim_file=here(item.claim_file), path=item.path and here(item.path))

    inputs = tuple(map(local, experiment.inputs))
    return replace(experiment, claim_file=here(claim_file), inputs=inputs)


def _release(run_id: str) -> None:
    for slot in _slots.pop(run_id, []):
        slot.interrupt()
        slot.close()
