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
from claimcube.errors import UsageError
from claimcube.git import Checkout
from claimcube.labels import Label
from claimcube.results.cells.dependencies import Present, described, is_local
from claimcube.results.cells.job import Job, places_of, root_of
from claimcube.results.cells.outcome import Reply
from claimcube.results.cells.places import is_within
from claimcube.results.cells.pool import LocalSlot, Slot
from claimcube.results.cells.process import WorkerDied
from claimcube.results.cells.trail import unpacked
from claimcube.results.contract import RunOptions
from claimcube.results.fingerprints import Fingerprints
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
    declared: dict[str, str]
    root: Path
    timeout: float | None
    fresh: bool
    checkout: Checkout | None


@dataclass(frozen=True)
class Refusal:
    worker: str
    why: str


@contextlib.contextmanager
def cluster_slots(options: RunOptions) -> Iterator[Sequence[Slot]]:
    address = options.scheduler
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
        cluster = _Cluster(client, options)
        # Two a thread, so that a worker has its next batch at hand.
        count = options.jobs or 2 * sum(client.nthreads().values())
        try:
            yield [_ClusterSlot(cluster) for _ in range(count)]
        finally:  # after Ctrl-C too, since Dask cannot stop a task that has begun
            with contextlib.suppress(OSError):
                client.run(_release, cluster.run_id, on_error="ignore")


class _Cluster:
    def __init__(self, client: Any, options: RunOptions) -> None:
        self.client, self._options = client, options
        self._checked: set[tuple[str, bytes]] = set()
        self.run_id = uuid.uuid4().hex
        self._refused: dict[str, dict[str, str]] = {}
        self._lock = threading.Lock()

    def order(self, job: Job) -> Order:
        own = {found.name: Path(found.label) for found in job.inputs if found.origin == "own"}
        stand_ins = any(found.origin == "stand-in" for found in job.inputs)
        experiment = replace(job.experiment, grid={}, published=())
        own = {name: path.absolute() for name, path in own.items()}
        root, fresh = root_of(experiment.claim_file), self._options.fresh
        name, checkout = f"{self.run_id} {id(job)}", self._options.checkout
        return Order(
            name, experiment, own, stand_ins, job.declared, root, job.timeout, fresh, checkout
        )

    def difference(self, job: Job, reply: Reply) -> str:
        """How what a worker's cells used differs from what they would have used here."""
        for key, link in reply.links.items():
            if (job.state, key) not in self._checked:
                for name, value in unpacked(link)[1].items():
                    same = is_local(name, value) or value == job.present[name]
                    if not same and value != job.present.now(name):
                        return described(name, job.present[name], value)
                self._checked.add((job.state, key))
        return ""

    def refuse(self, job: Job, refusal: Refusal) -> None:
        with self._lock:
            refused = self._refused.setdefault(job.state, {})
            if refusal.worker not in refused:
                self._options.progress.warned(f"worker {refusal.worker} is refused: {refusal.why}")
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

    def run(self, job: Job, points: list[dict[str, Label]]) -> Reply:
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
                if self._stopped:
                    break
                worker, answer = pickle.loads(future.result())
            except KilledWorker:
                raise WorkerDied("each Dask worker that tried it died") from None
            except Exception as problem:
                raise UsageError(f"the cluster failed: {problem!r}") from None
            if isinstance(answer, WorkerDied):
                raise answer
            if isinstance(answer, Reply):
                if not (difference := cluster.difference(job, answer)):
                    return answer
                answer = f"from this machine to that one, {difference}"
            cluster.refuse(job, Refusal(worker, answer))
        return Reply([], {})

    def interrupt(self) -> None:
        self._stopped = True
        self._woken.set()

    def close(self) -> None:
        pass


# What follows runs on a Dask worker, whose threads each keep a local slot.
_thread = threading.local()
_slots: dict[str, list[LocalSlot]] = {}
_released: set[str] = set()
_finding = threading.Lock()  # an input's function changes the import system while it runs


def _serve(arguments: bytes) -> bytes:
    from distributed import get_worker

    order, points = pickle.loads(arguments)
    run_id = order.id.partition(" ")[0]
    answer: Reply | WorkerDied | str
    try:
        if run_id in _released:
            raise WorkerDied("its run has ended")
        if getattr(_thread, "order_id", None) != order.id:
            _begin(order, run_id)
        answer = _thread.slot.run(_thread.job, points)
    except (UsageError, Unavailable) as problem:
        answer = str(problem)
    except WorkerDied as death:
        answer = death
    return pickle.dumps((get_worker().address, answer))


def _begin(order: Order, run_id: str) -> None:
    # Another commit's checkout is at the client's path alone.
    experiment = order.experiment if order.checkout else _localised(order.experiment, order.root)
    options = RunOptions(
        cache_folder(), checkout=order.checkout, timeout=order.timeout, fresh=order.fresh
    )
    with _finding, contextlib.closing(Fingerprints(options.cache)) as fingerprints:
        inputs = Inputs(options.cache, order.own_inputs, order.stand_ins, order.checkout)
        found = [inputs.find(item) for item in experiment.inputs]
        places = places_of(experiment, options)
        if not is_within(places.working_folder, places.root):
            places = places._replace(working_folder=places.root)
        job = Job(experiment, found, Present(places, fingerprints), fingerprints, options)
    job.setting = job.setting._replace(portable=True)
    for name in sorted(job.declared):
        if job.declared[name] != order.declared.get(name):
            raise UsageError(f"its {name} differs from this machine's")
    if getattr(_thread, "run_id", None) != run_id:
        if hasattr(_thread, "slot"):
            _thread.slot.close()
        _thread.slot, _thread.run_id = LocalSlot(1, _BUDGET), run_id
        _slots.setdefault(run_id, []).append(_thread.slot)
    if run_id in _released:
        _thread.slot.interrupt()
    _thread.job, _thread.order_id = job, order.id


def _localised(experiment: Experiment, there: Path) -> Experiment:
    """A worker that was started in a copy of the project uses it; else the client's paths."""
    claim_file = experiment.claim_file
    if not (Path.cwd() / claim_file.relative_to(there)).exists():
        return experiment

    def here(path: Path) -> Path:
        return Path.cwd() / path.relative_to(there) if path.is_relative_to(there) else path

    def local(item: Input) -> Input:
        return replace(item, claim_file=here(item.claim_file), path=item.path and here(item.path))

    inputs = tuple(map(local, experiment.inputs))
    return replace(experiment, claim_file=here(claim_file), inputs=inputs)


def _release(run_id: str) -> None:
    _released.add(run_id)
    for slot in _slots.pop(run_id, []):
        slot.interrupt()
